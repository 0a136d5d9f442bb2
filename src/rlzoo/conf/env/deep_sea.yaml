# A test of exploration: one long path pays, and every step along it costs.
name: deep_sea
