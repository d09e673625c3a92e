"""The operations that a `Value` records, and that the engine compiles."""

from enum import Enum, auto


class Op(Enum):
    """A comment says what the operation gives, from its `args` and its `detail`."""

    # Sources.
    LITERAL = auto()  # the number `detail`, which is part of the code
    CONSTANT = auto()  # the array `detail`, which is the kernel's data
    READ = auto()  # `detail` is a table and which of its rows
    INDEX = auto()  # the number of the round, node, link, neighbour or position, as `detail` says
    UNIFORM = auto()  # random numbers, from a key and a counter

    # Entry by entry, with NumPy's broadcasting.
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    NEGATE = auto()
    ABS = auto()
    SQRT = auto()
    FLOOR = auto()
    RINT = auto()
    LESS = auto()
    LESS_EQUAL = auto()
    EQUAL = auto()
    AND = auto()
    OR = auto()
    WHERE = auto()
    MINIMUM = auto()  # the second if either is NaN
    MAXIMUM = auto()
    EXPONENT = auto()  # ⌊log₂ x⌋ of a positive, normal number
    TWO_TO = auto()  # 2ⁿ for a whole n from −1022 to 1023
    LIBRARY = auto()  # the C library's function named `detail`

    # Arrangements.
    STRIDED = auto()  # `detail` is the strides and the offset
    GATHER = auto()  # the entries at the flat indices `detail`
    JOIN = auto()  # the entries of all the arguments, one after another

    # Along the last axis, or the last two.
    FOLD = auto()  # by the entry-by-entry operation `detail`, from first to last
    DOT = auto()  # the sum of the products
    SOLVE = auto()  # the entries of A⁻¹B, then det A
    CHOLESKY = auto()
    SUBSTITUTE = auto()  # L⁻¹x for a unit lower triangle, or L⁻ᵀx if `detail`
    TRIANGULAR = auto()  # Lx, or Lᵀx if `detail`
    ROTATE = auto()  # see `Factor.updated`
    RIDGE = auto()  # see `Factor.ridged`

    # Over the links.
    TOTAL = auto()
    LOWEST = auto()
    HIGHEST = auto()
    ASCENDING = auto()
    ABSORB = auto()  # see `Factor.absorb`
    MERGE = auto()  # see `Factor.merged`


CONDITIONS = frozenset({Op.LESS, Op.LESS_EQUAL, Op.EQUAL, Op.AND, Op.OR})
# These need a whole pass over the links before their result exists.
REDUCTIONS = frozenset({Op.TOTAL, Op.LOWEST, Op.HIGHEST, Op.ASCENDING, Op.ABSORB, Op.MERGE})
