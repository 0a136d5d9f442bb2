# The walker with POET's five parameters: it has no stairs.
name: walker
stair_height: [0, 0]
stair_count: [1, 1]
