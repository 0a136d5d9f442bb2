# As mlp, with ELU, which learns finer values.
name: actor_critic
towers: [64, 64]
activation: elu
