"""Runs a compiled graph, and prepares pictures for it."""
