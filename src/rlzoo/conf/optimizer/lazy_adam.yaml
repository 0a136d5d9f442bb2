# Adam. The lazy form differs only for sparse gradients, and these networks have none.
name: adam
