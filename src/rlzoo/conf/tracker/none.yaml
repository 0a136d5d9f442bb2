# Keep metrics only in the run's folder.
name: none
