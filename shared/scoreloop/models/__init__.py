"""Calling a model: its protocol, its quota, the cache and the budget."""
