"""Checkpoints with which a killed `fit` goes on as if nothing had happened."""
