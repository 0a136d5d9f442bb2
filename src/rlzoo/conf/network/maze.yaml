# The maze student of PAIRED and ACCEL: one small convolution, the heading, an LSTM, and towers of 32.
name: actor_critic
convs: [[8, 2, 2], [16, 3, 1]] # for the whole grid, if it is observed
small_convs: [[16, 3, 1]]
image_layers: []
pixel_scale: 0.1
conv_init: glorot
embedding: 5
core: lstm
towers: [32]
tower_activation: tanh
