"""Writes event files from a background thread."""
