# Mix fresh unrolls with ones drawn evenly from a compressed buffer.
name: uniform
