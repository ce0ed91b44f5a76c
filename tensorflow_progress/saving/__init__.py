"""Saves a model together with its callbacks, in one ordinary `.keras` file."""
