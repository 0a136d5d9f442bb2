"""Many runs from one command: grids, searches, and dividing a machine between jobs."""
