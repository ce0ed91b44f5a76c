"""Drives reporters from the events of a run and a clock."""
