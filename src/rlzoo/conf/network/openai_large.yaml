# Three padded convolutions, 256 and 448 units, and residual towers.
name: actor_critic
padded_trunk: plain
convs: [[32, 8, 4], [64, 4, 2], [64, 4, 1]]
joint_layers: [256, 448]
core_size: 448
image_layers: []
residual_towers: true
value_gain: 0.01
