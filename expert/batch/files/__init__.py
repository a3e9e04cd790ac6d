"""Tables in files: reading them in blocks, running those on all cores, and writing the results."""
