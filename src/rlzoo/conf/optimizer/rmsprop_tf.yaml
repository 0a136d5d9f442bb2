# RMSprop in TensorFlow's form: epsilon inside the root, and a mean square that starts at 1.
name: rmsprop_tf
