"""The operations of the tile kernel, and the sizes of its buffers."""

# The kernel takes up to SIDE nodes from each side of a tile, and their pairs STRIP at a time.
SIDE, STRIP = 512, 768
# Loops over a run of pairs overshoot to a multiple of this, so that they need no scalar remainder.
PADDING = 16

# Reading the nodes' values, from the column `start` on.
FIRST, SECOND, EUCLIDEAN = range(3)
# Arithmetic on the registers `a`, `b` and `c`.
ADD, SUBTRACT, MULTIPLY, DIVIDE, MINIMUM, MAXIMUM, LESS, LESS_EQUAL, EQUAL, WHERE = range(3, 13)
# Functions of `k * a + m`.
LINEAR, ABS, FLOOR, SQRT, EXP, EXPM1, ODDS, LOG, LOG1P, ARC = range(13, 23)
# Reading a table, or the matrix of distances, at `a`.
LOOK_UP, GIVEN, COUNT_BELOW = range(23, 26)
# Reducing `k * a * b` into the output.
SUM, SUM_BY, NODE_SUMS, MAX_BY, KEEP = range(26, 31)
