# Adagrad by dual averaging.
name: adagrad_da
