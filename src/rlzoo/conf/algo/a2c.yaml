# Synchronous advantage actor-critic.
name: a2c
