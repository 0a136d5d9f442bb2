"""What the rest of rlzoo needs from the process and the machine that it runs on."""
