# Any Gymnasium environment: env.id=ID, or env.id=module:ID.
name: gym
