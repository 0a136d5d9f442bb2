# Show the last few observations.
frame_stack: {}
