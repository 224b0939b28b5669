"""Random graph models, and ranking them by likelihood."""
