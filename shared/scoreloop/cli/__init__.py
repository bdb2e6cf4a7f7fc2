"""The scoreloop command."""
