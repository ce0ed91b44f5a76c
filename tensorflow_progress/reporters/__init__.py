"""Displays of a run: the bar, the report and the event log."""
