# The three convolutions and 512 units of Mnih et al. (2015), shared by policy and value.
name: actor_critic
vector_layers: [64]
