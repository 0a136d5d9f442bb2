# Map the policy's range of -1 to 1 onto the bounds of continuous actions.
rescale_action: {}
