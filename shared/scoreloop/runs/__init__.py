"""The handlers that carry a request to its result."""
