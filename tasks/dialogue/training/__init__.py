"""Fitting classifiers and fine-tuning chat models for the dialogue."""
