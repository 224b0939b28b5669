"""The operations of the tile kernel, and the sizes of its buffers."""

# The kernel takes up to SIDE nodes from each side of a tile, and their pairs STRIP at a time.
SIDE, STRIP = 512, 768
# Loops over a run of pairs overshoot to a multiple of this, so that they need no scalar remainder.
PADDING = 16

# Reading the nodes. `a` is a column of the tile's first side, and `b` one of its second.
FIRST, SECOND, BOTH_ADD, BOTH_SUBTRACT, BOTH_EQUAL, EUCLIDEAN, GIVEN = range(7)
# Arithmetic on the registers `a`, `b` and `c`, with the constants `k` and `m`.
LINEAR, ADD_MULTIPLE, MULTIPLY, DIVIDE, MINIMUM, MAXIMUM, LESS, LESS_EQUAL, EQUAL = range(7, 16)
WHERE, ABS, FLOOR, SQRT, EXP, EXPM1, ODDS, LOG, LOG1P, ARC, LOOK_UP, COUNT_BELOW = range(16, 28)
# Reducing `k * a * b` into the output.
SUM, SUM_BY, NODE_SUMS, MAX_BY, KEEP = range(28, 33)
