# Follow the regularised leader.
name: ftrl
