"""Labelled pictures, read as they lie on disk."""
