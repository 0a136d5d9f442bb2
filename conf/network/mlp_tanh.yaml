# As mlp, with tanh: the usual network of published PPO results.
name: actor_critic
towers: [64, 64]
activation: tanh
