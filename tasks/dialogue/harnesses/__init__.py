"""The dialogue inside Inspect and lm-evaluation-harness."""
