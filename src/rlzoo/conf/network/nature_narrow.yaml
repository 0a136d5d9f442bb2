# As nature, with 32 filters in the last convolution.
name: actor_critic
convs: [[32, 8, 4], [64, 4, 2], [32, 3, 1]]
vector_layers: [64]
