"""Reading networks and link lengths from files."""
