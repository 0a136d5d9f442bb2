# Actors on a Ray cluster: one started here, or the one at backend.address.
name: ray
