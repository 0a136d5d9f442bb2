"""Changes that the learner makes to an unroll before it learns from it."""
