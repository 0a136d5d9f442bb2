"""Configs: their options, the overrides that change them, and their typed form."""
