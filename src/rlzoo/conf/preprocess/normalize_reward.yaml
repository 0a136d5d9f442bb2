# Divide rewards by the running deviation of their discounted sum.
normalize_reward: {}
