# Treat a step limit as a true ending, with no bootstrapping.
terminal_time_limit: {}
