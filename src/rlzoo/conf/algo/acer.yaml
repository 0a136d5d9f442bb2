# Actor-critic with experience replay: Retrace, bias correction and a trust region.
name: acer
