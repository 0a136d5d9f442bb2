"""Learners. Each module here is imported by the registry."""
