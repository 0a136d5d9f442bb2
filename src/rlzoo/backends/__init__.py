"""Where acting happens. Every backend runs the same `Actor`."""
