# Append the episode's step count to vector observations.
add_timestep: {}
