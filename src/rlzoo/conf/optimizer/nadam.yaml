# Adam with Nesterov's momentum, in TensorFlow's form.
name: nadam
eps: 1e-8
