# A bonus for cells of the observation space that have seldom been visited.
name: counts
