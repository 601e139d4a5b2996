"""Labelling new recordings with a trained model."""
