"""What the learner's batches are made of."""
