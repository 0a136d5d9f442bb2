"""Starting, resuming and stopping a run, and A3C's supervisor."""
