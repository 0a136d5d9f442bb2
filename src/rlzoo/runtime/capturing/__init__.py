"""Running a function of tensors without its Python: compiled by Inductor on a CPU, or as a CUDA graph on a GPU."""
