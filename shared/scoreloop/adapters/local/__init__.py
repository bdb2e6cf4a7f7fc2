"""The ports on a folder."""
