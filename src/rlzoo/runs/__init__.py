"""A run's folder: what is stored there, and how it is read back."""
