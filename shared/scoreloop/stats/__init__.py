"""Intervals and gates. Pure."""
