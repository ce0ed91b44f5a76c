"""Short messages about a run, and their delivery to functions and Apprise URLs."""
