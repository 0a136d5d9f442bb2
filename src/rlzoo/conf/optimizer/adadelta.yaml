# Adadelta.
name: adadelta
