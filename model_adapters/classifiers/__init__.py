"""Classifiers. A built-in one is a `KnownClassifier` in one file, and a line in the registry."""
