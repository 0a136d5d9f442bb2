# Three padded convolutions and 64 ELU units.
name: actor_critic
padded_trunk: plain
convs: [[32, 8, 4], [64, 4, 2], [64, 4, 1]]
image_layers: [64]
image_layer_activation: elu
core_size: 64
init: truncated_normal
policy_gain: 1.0
