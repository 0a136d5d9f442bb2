"""Experiment trackers, which are sent a copy of what the run logs."""
