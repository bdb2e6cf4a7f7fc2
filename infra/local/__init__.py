"""The functions and emulators of Google Cloud, all on loopback."""
