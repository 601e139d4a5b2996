"""The commands. Each builds an experiment for the engine."""
