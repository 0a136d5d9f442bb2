# Keep only the observation's entries named in preprocess.select.keys.
select: {}
