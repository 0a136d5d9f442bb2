"""A run's folder, and what the run shows of itself."""
