"""Sorting across a node's links, by a network: it has no branches, so all lanes can follow it.

Many links are sorted in blocks. A network still sorts if each of its comparators merges two sorted
blocks and splits them again (Knuth, The Art of Computer Programming, vol. 3, section 5.3.4).
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir

from truefuse.common.arrays import Ints
from truefuse.engine.native.packs import WORD, Index, Packs, Pointer
from truefuse.maths.ops import Op

IN_REGISTERS = 16  # links; through memory, each comparison waits for the stores of the last
BLOCK = IN_REGISTERS // 2
REGISTER = 4  # lanes at a time, so that a whole column fits in the registers
_ENDS = Op.MINIMUM, Op.MAXIMUM

# kernel(first row, registers in a row, those to sort, rows, comparators, how many of them)
SIGNATURE = ir.FunctionType(ir.VoidType(), [WORD] * 6)


def sorter(lanes: int) -> Any:
    """Sorts columns of registers that hold no NaN. It needs room for `padded` rows."""
    function = ir.Function(ir.Module(), SIGNATURE, "kernel")
    address, stride, columns, rows, comparators, comparisons = function.args
    do = ir.IRBuilder(function.append_basic_block())
    one = Packs(do, min(lanes, REGISTER))
    first = do.inttoptr(address, one.type.as_pointer())

    def row(block: Index, number: Index) -> Pointer:
        return one.at(first, do.mul(stride, one.offset((block, number), (BLOCK, 1), WORD(0))))

    def order(sources: list[Pointer], network: Ints, targets: list[Pointer]) -> None:
        with one.loop(0, columns) as column:
            values = [one.load(source, column) for source in sources]
            for low, high in network:
                pair = values[low], values[high]
                values[low], values[high] = (one.apply(op, *pair) for op in _ENDS)
            for value, target in zip(values, targets, strict=True):
                one.store(value, target, column)

    def sort(block: Index, count: int) -> None:
        own = [row(block, number) for number in range(count)]
        order(own, merge_exchange(count), own)

    choice = do.switch(rows, many := do.append_basic_block())
    for count in range(1, IN_REGISTERS + 1):
        choice.add_case(WORD(count), case := do.append_basic_block())
        do.position_at_end(case)
        sort(0, count)
        do.ret_void()

    do.position_at_end(many)
    blocks = do.sdiv(do.add(rows, WORD(BLOCK - 1)), WORD(BLOCK))
    with one.loop(rows, do.mul(blocks, WORD(BLOCK))) as spare, one.loop(0, columns) as column:
        one.store(one.number(math.inf), row(0, spare), column)
    with one.loop(0, blocks) as block:
        sort(block, BLOCK)
    with one.loop(0, comparisons) as number:
        pair = one.row(do.inttoptr(comparators, WORD.as_pointer()), number, 2)
        low, high = ([row(one.load(pair, end), n) for n in range(BLOCK)] for end in range(2))
        interleaved = [place for both in zip(low, high, strict=True) for place in both]
        order(interleaved, _merging(2 * BLOCK, 1), low + high)
    do.ret_void()
    return do.module


def padded(rows: Any) -> Any:
    """So many rows, or each of an array of such counts, rounded up to whole blocks."""
    return -(-rows // BLOCK) * BLOCK


def networks(sizes: Ints) -> tuple[Ints, Ints]:
    """For nodes with so many links: the first and the count of each one's comparators, and all."""
    lengths, which = np.unique(padded(sizes) // BLOCK, return_inverse=True)
    each = [merge_exchange(int(length)) for length in lengths]
    counts = np.array([len(network) for network in each])
    return np.column_stack([counts.cumsum() - counts, counts])[which], np.concatenate(each)


def merge_exchange(length: int) -> Ints:
    """Batcher's network, as pairs of places."""
    steps = [_merging(length, 1 << power) for power in reversed(range((length - 1).bit_length()))]
    return np.concatenate([np.empty((0, 2), dtype=np.int64), *steps])


def _merging(length: int, step: int) -> Ints:
    """Sorts every `step`th place, if every second of those is sorted already."""
    pairs, gap, side, merge = [], step, 0, (1 << (length - 1).bit_length()) // 2
    while True:
        low = np.flatnonzero(np.arange(length - gap) & step == side)
        pairs.append(np.column_stack([low, low + gap]))
        if merge == step:
            return np.concatenate(pairs)
        gap, side, merge = merge - step, step, merge // 2
