# IMPALA's V-trace actor-critic, with CLEAR's cloning losses and LASER's mask.
name: vtrace
