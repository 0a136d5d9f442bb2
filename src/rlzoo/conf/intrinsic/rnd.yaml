# Random network distillation: a bonus for observations that a predictor gets wrong.
name: rnd
