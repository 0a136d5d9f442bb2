# One convolutional tower that is pooled over the image, beside one that keeps positions.
name: actor_critic
padded_trunk: hybrid_towers
image_layers: [64]
image_layer_activation: elu
core_size: 64
init: truncated_normal
policy_gain: 1.0
