# Three convolutional towers at different scales, each pooled over the whole image.
name: actor_critic
padded_trunk: towers
image_layers: [64]
image_layer_activation: elu
core_size: 64
init: truncated_normal
policy_gain: 1.0
