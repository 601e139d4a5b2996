"""Turning replies that were made elsewhere into a run."""
