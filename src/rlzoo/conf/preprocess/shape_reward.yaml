# Named functions of the reward, in order.
shape_reward: {}
