# Join the entries of a dictionary observation into one vector.
flatten: {}
