"""Types and helpers that every layer shares."""

__version__ = "0.1.0"
