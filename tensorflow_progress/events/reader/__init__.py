"""Reads the scalars of event files."""
