"""What is done with a trained agent: loading, evaluating, watching and exporting it."""
