"""The machine: devices, threads, seeds, uploads, compiling, and several learners."""
