"""What a fit is made from: a frame of pairs, a network, or link lengths in a region."""
