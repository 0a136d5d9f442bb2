# Act in a process for each core, over shared memory.
name: processes
