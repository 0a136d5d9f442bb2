# Observations and rewards as the environment gives them.
{}
