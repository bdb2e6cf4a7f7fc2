"""Formulas over batches of rows. Pure."""
