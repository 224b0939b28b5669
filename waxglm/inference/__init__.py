"""What follows from a fit: profiles, intervals, and the parameters of its decay."""
