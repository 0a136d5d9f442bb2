# Natural gradients from Kronecker-factored curvature, within a trust region.
name: kfac
