"""The experiment engine: sources, a label map, a splitter, a model and conditions."""
