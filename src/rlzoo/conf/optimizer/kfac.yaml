# Natural gradients from Kronecker-factored curvature, within a trust region.
name: kfac
lr: 0.25 # stated here, to replace what was tuned for Adam
max_grad_norm: null
