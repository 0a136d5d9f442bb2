# Entry: show the last few observations.
frame_stack: {}
