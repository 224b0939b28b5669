"""All work over node pairs: which exist, sums over them, and drawing links."""
