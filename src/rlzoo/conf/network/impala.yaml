# IMPALA's deep residual network.
name: actor_critic
padded_trunk: impala
image_layers: []
joint_layers: [256]
core_size: 64
init: glorot
policy_gain: 1.0
