# Adagrad with proximal L1 and L2 penalties.
name: proximal_adagrad
