"""The few routines that are not entry by entry: triangular solves, rotations, random bits."""

from truefuse.engine.native.packs import Index, Packs, Pointer
from truefuse.maths.ops import Op

# What cancellation leaves below this share of its terms is rounding, not signal.
ROUNDING = 1e-12
LEAST_PIVOT = 1e-300  # a smaller one has no inverse


def triangle(
    packs: Packs, below: Pointer, x: Pointer, dim: int, upper: bool, inverse: bool
) -> None:
    """x ← Lx, or L⁻¹x if `inverse`, where L = I + `below`, or its transpose if `upper`."""
    combine = Op.SUBTRACT if inverse else Op.ADD
    # Either way `below` is read row by row, since a long column would not stay in the cache.
    for turn in packs.span(0, dim):
        # A solve needs the other entries as they will be; a product, as they were.
        row = turn if inverse != upper else packs.offset((turn,), (-1,), dim - 1)
        for column in packs.span(0, row):
            source, target = (row, column) if upper else (column, row)
            entry = packs.load(below, packs.offset((row, column), (dim, 1)))
            term = packs.builder.fmul(entry, packs.load(x, source))
            packs.store(packs.apply(combine, packs.load(x, target), term), x, target)


def eliminate(packs: Packs, a: Pointer, b: Pointer, dim: int, columns: int) -> None:
    """b ← A⁻¹b, with det A in the place after b's last. A is used up.

    Lanes cannot branch apart, so each lower row in turn swaps with the pivot's if it leads by more.
    """
    do, load, store = packs.builder, packs.load, packs.store

    def row(number: Index) -> tuple[Pointer, Pointer]:
        return packs.row(a, number, dim), packs.row(b, number, columns)

    determinant = packs.at(b, dim * columns)
    store(packs.number(1), determinant)
    for k in packs.span(0, dim):
        top, after = row(k), packs.offset((k,), (1,), 1)
        for other in map(row, packs.span(after, dim)):
            sizes = [packs.apply(Op.ABS, load(rows[0], k)) for rows in (other, top)]
            swap = do.fcmp_ordered(">", *sizes)
            store(do.select(swap, do.fneg(load(determinant)), load(determinant)), determinant)
            for upper, lower, ends in zip(top, other, [(k, dim), (0, columns)], strict=True):
                for n in packs.span(*ends):
                    high, low = load(upper, n), load(lower, n)
                    store(do.select(swap, low, high), upper, n)
                    store(do.select(swap, high, low), lower, n)
        pivot = load(top[0], k)
        store(do.fmul(load(determinant), pivot), determinant)
        for other in map(row, packs.span(after, dim)):
            lead = load(other[0], k)
            share = do.select(packs.holds(pivot), do.fdiv(lead, pivot), lead)  # det is 0, not NaN
            for upper, lower, ends in zip(top, other, [(after, dim), (0, columns)], strict=True):
                for n in packs.span(*ends):
                    store(do.fsub(load(lower, n), do.fmul(share, load(upper, n))), lower, n)
    for back in packs.span(0, dim):
        k = packs.offset((back,), (-1,), dim - 1)
        of_a, of_b = row(k)
        for n in packs.span(0, columns):
            store(do.fdiv(load(of_b, n), load(of_a, k)), of_b, n)
        for above in map(row, packs.span(0, k)):
            for n in packs.span(0, columns):
                explained = do.fmul(load(above[0], k), load(of_b, n))
                store(do.fsub(load(above[1], n), explained), above[1], n)


def cholesky(packs: Packs, a: Pointer, dim: int) -> None:
    """A ← L, where LLᵀ = A. Only the lower triangle is read."""
    do, load, store = packs.builder, packs.load, packs.store
    for k in packs.span(0, dim):
        top = packs.row(a, k, dim)
        for i in packs.span(k, dim):
            row = packs.row(a, i, dim)
            for n in packs.span(0, k):
                store(do.fsub(load(row, k), do.fmul(load(row, n), load(top, n))), row, k)
        root = packs.apply(Op.SQRT, load(top, k))
        store(root, top, k)
        for i in packs.span(packs.offset((k,), (1,), 1), dim):
            row = packs.row(a, i, dim)
            store(do.fdiv(load(row, k), root), row, k)
            store(packs.number(0), top, i)


def merge(
    packs: Packs,
    factor: Pointer,
    below: Pointer,
    pivots: Pointer,
    row: Pointer,
    terms: Pointer,
    dim: int,
) -> None:
    """Add another L D Lᵀ to `factor`: each column of its L is a row, with its pivot as weight."""
    for column in packs.span(0, dim):
        packs.store(packs.number(1), row, column)
        for k in packs.span(packs.offset((column,), (1,), 1), dim):
            packs.store(packs.load(below, packs.offset((k, column), (dim, 1))), row, k)
        packs.store(packs.load(pivots, column), row, dim + 1)
        absorb(packs, factor, row, terms, dim, first=column, with_error=False)


def ridge(
    packs: Packs, factor: Pointer, size: Pointer, row: Pointer, terms: Pointer, dim: int
) -> None:
    """Add a multiple of the identity to `factor`, a row at a time."""
    for column in packs.span(0, dim):
        for k in packs.span(column, dim):
            packs.store(packs.number(0), row, k)
        packs.store(packs.number(1), row, column)
        packs.store(packs.load(size), row, dim + 1)
        absorb(packs, factor, row, terms, dim, first=column, with_error=False)


def absorb(
    packs: Packs,
    factor: Pointer,
    row: Pointer,
    terms: Pointer,
    dim: int,
    first: Index = 0,
    with_error: bool = True,
) -> None:
    """Rotate one weighted row into an L D Lᵀ factor, by Givens rotations without square roots.

    `factor` is L's lower part, then the errors' row of L, then D. `row` is the regressors, then
    the error, then the weight; it is used up. `terms` is room for 2 dim + 1 packs. The
    regressors before the `first` count as zero. (Gentleman, J. Inst. Maths Applics 12, 1973.)
    """
    do, load, store = packs.builder, packs.load, packs.store
    cosines, sines, size = terms, packs.at(terms, dim), packs.at(terms, 2 * dim)

    def rotate(k: Index) -> None:
        """Apply the earlier rotations to L's row k, and sum the sizes of the terms."""
        store(packs.apply(Op.ABS, load(row, k)), size)
        for i in packs.span(first, k):
            at_entry = packs.offset((k, i), (dim, 1))
            entry, given = load(factor, at_entry), load(row, k)
            explained = do.fmul(load(row, i), entry)
            store(do.fsub(given, explained), row, k)
            store(do.fadd(load(size), packs.apply(Op.ABS, explained)), size)
            mixed = do.fadd(do.fmul(load(cosines, i), entry), do.fmul(load(sines, i), given))
            store(mixed, factor, at_entry)

    for i in packs.span(first, dim):
        rotate(i)
        real = do.fcmp_ordered(
            ">", packs.apply(Op.ABS, load(row, i)), do.fmul(load(size), packs.number(ROUNDING))
        )
        lead = do.select(real, load(row, i), packs.number(0))
        at_pivot = packs.offset((i,), (1,), (dim + 1) * dim)
        weight, old = load(row, dim + 1), load(factor, at_pivot)
        weighted = do.fmul(weight, lead)
        pivot = do.fadd(old, do.fmul(weighted, lead))
        empty = do.fcmp_ordered("<", pivot, packs.number(LEAST_PIVOT))
        inverse = do.fdiv(packs.number(1), pivot)
        cosine = do.select(empty, packs.number(1), do.fmul(old, inverse))
        store(lead, row, i)
        store(cosine, cosines, i)
        store(do.select(empty, packs.number(0), do.fmul(weighted, inverse)), sines, i)
        store(pivot, factor, at_pivot)
        store(do.fmul(weight, cosine), row, dim + 1)
    if with_error:
        rotate(dim)


def philox(packs: Packs, key: Pointer, counter: Pointer, out: Pointer, pairs: int) -> None:
    """Philox4x32-10: 2 × `pairs` uniforms in (0, 1), with the pair's number added to the counter.

    Each is a function of the key and the counter alone, so no run depends on another's draws.
    """
    do, word = packs.builder, packs.word
    low_half = word(2**32 - 1)
    keys = [packs.to_low_bits(packs.load(key, n)) for n in range(2)]
    for pair in packs.span(0, pairs):
        start = [packs.load(counter, n) for n in range(4)]
        start[3] = do.fadd(start[3], packs.as_pack(pair))
        # The high half of each word holds rubbish, which is masked where it would matter.
        a, b, c, d = map(packs.to_low_bits, start)
        for turn in range(10):
            left = do.mul(do.and_(a, low_half), word(0xD2511F53))
            right = do.mul(do.and_(c, low_half), word(0xCD9E8D57))
            a = do.xor(
                do.xor(do.lshr(right, word(32)), b), do.add(keys[0], word(turn * 0x9E3779B9))
            )
            c = do.xor(do.xor(do.lshr(left, word(32)), d), do.add(keys[1], word(turn * 0xBB67AE85)))
            b, d = right, left
        for half, (high, low) in enumerate([(a, b), (c, d)]):
            bits = do.lshr(do.or_(do.shl(high, word(32)), do.and_(low, low_half)), word(12))
            above_one = do.bitcast(do.or_(bits, word(0x3FF << 52)), packs.type)
            at = packs.offset((pair,), (1,), half * pairs)
            packs.store(do.fsub(above_one, packs.number(1 - 2.0**-53)), out, at)  # exact
