"""Text overlap as array operations, over many rows at once."""
