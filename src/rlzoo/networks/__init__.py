"""The policy, and the encoders, recurrent cores and heads that it is made of."""
