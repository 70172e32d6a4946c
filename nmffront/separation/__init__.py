"""Ways to take music out of speech."""
