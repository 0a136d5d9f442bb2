# One agent, on whatever its environments give.
name: none
