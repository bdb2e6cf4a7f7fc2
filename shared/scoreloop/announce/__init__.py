"""The handlers that tell the outside world."""
