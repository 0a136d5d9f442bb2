"""Watching a run: its console, logs, pictures, histograms and episode records."""
