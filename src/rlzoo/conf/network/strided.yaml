# Three 3x3 strided convolutions and 512 units, as in parralplex/elite_buffer_vtrace.
name: actor_critic
convs: [[64, 3, 3], [64, 3, 2], [128, 3, 2]]
vector_layers: [64]
init: glorot
policy_gain: 0.001
pad_images: false # as published: its strides leave out the last rows and columns
