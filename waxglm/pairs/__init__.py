"""All work over node pairs, on arrays: blocks, distance summaries, per-node sums, link sampling."""
