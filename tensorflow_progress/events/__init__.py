"""TensorBoard event files: writing, reading and summing up. Nothing here loads TensorFlow."""
