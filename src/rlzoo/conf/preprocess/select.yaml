# Entry: keep only the entries in preprocess.select.keys.
select: {}
