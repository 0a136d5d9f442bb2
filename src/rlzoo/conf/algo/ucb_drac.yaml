# PPO, held to the same outputs on images changed by an augmentation that a bandit picks.
name: ucb_drac
