# Another rule, with the weights tied to a slowly moving centre.
name: elastic_average
