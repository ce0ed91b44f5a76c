"""A run's epochs as a table and as curves, for the bar and for summaries. No I/O."""
