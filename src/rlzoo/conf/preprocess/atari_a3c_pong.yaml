# Pong's court in black and white, as in mrahtz/ocd-a3c's `pong`.
atari: {convention: a3c_pong, fire: false, max_pool: false, life_ends_episode: false}
