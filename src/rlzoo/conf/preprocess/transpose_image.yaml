# Move images' channels from last to first.
transpose_image: {}
