# Plain gradient descent.
name: sgd
