"""Training the mask network. Needs the `train` extra."""
