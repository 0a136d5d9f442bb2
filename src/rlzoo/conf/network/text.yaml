# One convolution along each row, and 64 maxout units.
name: actor_critic
padded_trunk: text
image_layers: [64]
image_layer_activation: maxout
core_size: 64
init: truncated_normal
policy_gain: 1.0
