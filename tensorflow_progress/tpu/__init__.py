"""Device loops: how long to make them, and session hooks that size and show them."""
