"""Environments, and the wrappers that preprocess them."""
