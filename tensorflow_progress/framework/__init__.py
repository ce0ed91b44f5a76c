"""Every private name of Keras or TensorFlow that the package touches."""
