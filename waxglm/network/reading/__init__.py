"""Reading networks and edge lengths from files."""
