"""The ports, on a laptop and on Google Cloud."""
