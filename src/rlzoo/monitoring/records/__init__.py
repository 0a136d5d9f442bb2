"""Episode records: a folder for each chosen training episode, with its steps as a table and as pictures."""
