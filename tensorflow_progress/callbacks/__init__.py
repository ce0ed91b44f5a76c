"""The Keras callbacks, and saving them with a model."""
