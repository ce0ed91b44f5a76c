"""Chooses `steps_per_execution` for a Keras model by timing a few steps."""
