"""The package's version, which a function's archive has no metadata to look up."""

VERSION = "0.1.0"
