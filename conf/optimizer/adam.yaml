# Adam.
name: adam
