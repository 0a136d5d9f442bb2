# The car's student in Robust PLR: six convolutions down to 256 features, towers of 100, and Beta actions.
name: actor_critic
convs: [[8, 4, 2], [16, 3, 2], [32, 3, 2], [64, 3, 2], [128, 3, 1], [256, 3, 1]]
small_convs: [[8, 2, 2], [16, 2, 2], [32, 2, 2], [64, 2, 2], [128, 3, 1], [256, 3, 1]] # for cropped frames
image_layers: []
pixel_scale: 0.0078125
pixel_shift: -1.0
towers: [100]
continuous: beta
pad_images: false # as published: its strides leave out the last rows and columns
