"""From a config to its parts, and every refusal of a combination."""
