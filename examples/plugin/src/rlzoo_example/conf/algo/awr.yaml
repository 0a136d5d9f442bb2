# Advantage-weighted regression.
name: awr
epochs: 4
minibatches: 4
normalize_advantage: true
entropy_weight: 0.0
