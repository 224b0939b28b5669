"""All work over node pairs, on arrays: blocks, distance summaries and per-node sums."""
