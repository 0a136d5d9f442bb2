# As mlp, for continuous actions: ReLU, and less noise at the start.
name: actor_critic
towers: [64, 64]
activation: relu
log_std: -1.0
