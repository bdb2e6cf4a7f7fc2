"""The one place that picks adapters and routes messages."""
