"""Metrics that need a model to read the answer."""
