"""Counting, estimating and formatting. No I/O; time is an argument."""
