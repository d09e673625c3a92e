"""A plan as an LLVM function: a loop over nodes around a few passes over each node's links."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import groupby
from math import inf, prod
from typing import Any, NamedTuple

from llvmlite import ir

from truefuse.engine.native import routines, sorting
from truefuse.engine.native.guards import Guards, find_guards
from truefuse.engine.native.packs import DOUBLE, UNROLLED, WORD, Index, Packs, Pointer
from truefuse.engine.native.plan import Instruction, Plan
from truefuse.maths.ops import REDUCTIONS, Op
from truefuse.maths.value import Shape, row_strides

# kernel(context, node scratch, link scratch, round, slot)
SIGNATURE = ir.FunctionType(ir.VoidType(), [*[WORD.as_pointer()] * 3, WORD, WORD])
_FOLDS = {Op.TOTAL: (Op.ADD, 0.0), Op.LOWEST: (Op.MINIMUM, inf), Op.HIGHEST: (Op.MAXIMUM, -inf)}
# Where all axes are short, small arrays get no loops, and so can stay in registers.
# With long axes that would gain little, and take several times as long to compile.
_SHORT, _WRITTEN_OUT = 8, 32
_ON_STACK = 49  # packs; larger values would overflow a thread's stack


class Context(NamedTuple):
    """The words that a kernel is given. Each table's address and bytes per slot follow them."""

    first: int
    last: int
    block: int
    starts: int
    neighbours: int
    comparator_spans: int
    comparators: int
    sorter: int
    constants: int


class Kernel:
    """The IR of one stage, and the packs of scratch that it needs for a node and for each link.

    Tables hold packs of `lanes`, which the code takes `width` lanes at a time.
    """

    def __init__(self, plan: Plan, lanes: int, width: int) -> None:
        self.module = ir.Module()
        self.node_scratch = self.link_scratch = 0
        self._plan, self._steps = plan, plan.steps
        function = _behind_the_entry(self.module, len(plan.tables))
        self._entry = ir.IRBuilder(function.append_basic_block())
        self._do = ir.IRBuilder(function.append_basic_block())
        longest = max((length for table in plan.tables for length in table.shape), default=0)
        self._packs = Packs(self._do, width, _WRITTEN_OUT if longest <= _SHORT else UNROLLED)
        self._in_tables = Packs(self._do, lanes).type
        self._cells: dict[int, Pointer] = {}
        self._kept: dict[int, int] = {}  # a step's place in the link scratch
        self._stored: dict[int, int] = {}  # or the table that it has been written to
        passes = plan.passes()
        self._turns = plan.write_turns(passes)
        self._choose_kept(passes)
        self._guards, fixed = find_guards(plan, passes), plan.same_at_every_node(width < lanes)
        self._open: Guards = ()  # those that the code being written is already within

        round_, words, for_node, for_links, self._constants, *self._tables = function.args
        self._for_node, self._for_links = (
            self._entry.bitcast(room, self._packs.type.as_pointer())
            for room in (for_node, for_links)
        )
        self._context = Context(*(self._packs.load(words, n) for n in range(len(Context._fields))))
        self._rows: dict[str, Index] = {"round": round_, "network": 0, "block": self._context.block}
        self._lane_offset: Index = 0
        for number in sorted(fixed):
            self._run(number)
        of_node = [
            (number, step.passes)
            for number, step in enumerate(self._steps)
            if not (step.per_link or step.op in REDUCTIONS or number in fixed)
        ]
        with (
            self._packs.loop(self._context.first, self._context.last) as self._rows["node"],
            self._packs.loop(0, lanes // width) as part,
        ):
            self._lane_offset = self._do.mul(part, WORD(width))
            for done, members in enumerate(passes):
                self._run_all([number for number, after in of_node if after == done])
                self._pass(members, done)
            self._write([write for write in plan.writes if write not in self._turns])
        self._do.ret_void()
        self._entry.branch(function.blocks[1])

    def _choose_kept(self, passes: list[list[int]]) -> None:
        """Give room in the link scratch to the values that outlive their pass outside a table."""
        earlier: set[int] = set()
        for turn, members in enumerate(passes):
            writes = [write for write, its_turn in self._turns.items() if its_turn == turn]
            needed = [arg for number in members for arg in self._steps[number].args]
            needed += [number for _, number in writes]
            for number in sorted(earlier.intersection(needed).difference(self._kept)):
                self._kept[number] = self.link_scratch
                self.link_scratch += prod(self._steps[number].shape)
            earlier.update(number for number in members if self._steps[number].per_link)
            for table, number in writes:
                if (
                    number in members
                    and self._steps[number].shape == self._plan.tables[table].shape
                ):
                    self._stored[number] = table
                    earlier.discard(number)

    def _pass(self, members: list[int], turn: int) -> None:
        writes = [write for write, its_turn in self._turns.items() if its_turn == turn]
        packs = self._packs
        for number in members:
            if self._steps[number].op in REDUCTIONS:
                self._begin_fold(number)
        with self._within(() if writes else self._common_guards(members)):
            starts = packs.at(self._pointer(self._context.starts, WORD), self._rows["node"])
            first, neighbours = packs.load(starts), self._pointer(self._context.neighbours, WORD)
            with packs.loop(first, packs.load(starts, 1)) as link:
                self._rows["link"], self._rows["position"] = link, self._do.sub(link, first)
                self._rows["neighbour"] = packs.load(neighbours, link)
                self._run_all(members)
                self._write(writes)
        self._cells = {n: cell for n, cell in self._cells.items() if not self._steps[n].per_link}
        unsorted = [number for number in members if self._steps[number].op is Op.ASCENDING]
        for guards in dict.fromkeys(self._guards[number] for number in unsorted):
            with self._within(guards):
                self._sort([number for number in unsorted if self._guards[number] == guards])

    def _run_all(self, numbers: list[int]) -> None:
        """Guarded steps wait until another needs them, so that they share few branches."""
        order: list[int] = []
        waiting: dict[int, None] = {}
        for number in numbers:
            if set(self._guards[number]).difference(self._open):
                waiting[number] = None
                continue
            if waiting.keys() & self._steps[number].args:
                order, waiting = [*order, *waiting], {}
            order.append(number)
        for guards, together in groupby([*order, *waiting], self._guards.__getitem__):
            with self._within(guards):
                for number in together:
                    self._run(number)

    def _run(self, number: int) -> None:
        step = self._steps[number]
        if step.op in REDUCTIONS:
            self._fold(number)
        elif step.op is not Op.READ:
            self._cells[number] = self._compute(step)
            if number in self._kept:
                self._copy(self._cells[number], self._keep(number), prod(step.shape))

    def _common_guards(self, numbers: list[int]) -> Guards:
        each = [set(self._guards[number]) for number in numbers] or [set()]
        return tuple(sorted(set.intersection(*each)))

    @contextmanager
    def _within(self, guards: Guards) -> Iterator[None]:
        before = self._open
        with ExitStack() as branches:
            for guard in guards:
                if guard not in before:
                    condition = self._packs.load(self._cell(guard.condition))
                    branches.enter_context(self._packs.if_any(condition, guard.holds))
            self._open = (*before, *guards)
            yield
        self._open = before

    def _cell(self, number: int) -> Pointer:
        """Where a step's value is. A read is repeated at each use, which spares a register."""
        step = self._steps[number]
        if step.op is Op.READ and self._plan.tables[step.detail[0]].per_lane:
            return self._row(*step.detail)
        if number in self._cells:
            return self._cells[number]
        if number in self._stored:
            return self._row(self._stored[number], "link")
        return self._keep(number) if number in self._kept else self._compute(step)

    def _compute(self, step: Instruction) -> Pointer:
        packs, size = self._packs, prod(step.shape)
        args = [self._cell(arg) for arg in step.args]
        shapes = [self._steps[arg].shape for arg in step.args]
        out, filled = self._room(size), 0
        match step.op:
            case Op.JOIN:
                for arg, shape in zip(args, shapes, strict=True):
                    self._copy(arg, packs.at(out, filled), prod(shape))
                    filled += prod(shape)
            case Op.SUBSTITUTE | Op.TRIANGULAR:
                inverse = step.op is Op.SUBSTITUTE
                self._copy(args[1], out, size)
                for at in packs.entries(step.shape[:-1]):
                    x = self._part(out, step.shape, at, 1)
                    routines.triangle(packs, args[0], x, step.shape[-1], bool(step.detail), inverse)
            case Op.ROTATE:
                dim, row = step.shape[1], self._room(step.shape[1] + 2)
                self._copy(args[0], out, size)
                self._copy(args[1], row, dim + 2)
                routines.absorb(packs, out, row, self._room(2 * dim + 1), dim)
            case Op.RIDGE:
                dim = step.shape[1]
                self._copy(args[0], out, size)
                routines.ridge(
                    packs, out, args[1], self._room(dim + 2), self._room(2 * dim + 1), dim
                )
            case Op.CHOLESKY:
                self._copy(args[0], out, size)
                for at in packs.entries(step.shape[:-2]):
                    routines.cholesky(packs, self._part(out, step.shape, at, 2), step.shape[-1])
            case Op.SOLVE:
                dim, columns = shapes[1][-2:]
                matrix = self._room(dim * dim)
                for at in packs.entries(step.shape[:-1]):
                    solution = self._part(out, step.shape, at, 1)
                    self._copy(self._part(args[0], shapes[0], at, 2), matrix, dim * dim)
                    self._copy(self._part(args[1], shapes[1], at, 2), solution, dim * columns)
                    routines.eliminate(packs, matrix, solution, dim, columns)
            case Op.UNIFORM:
                routines.philox(packs, args[0], args[1], out, size // 2)
            case Op.FOLD | Op.DOT:
                fold, length = step.detail or Op.ADD, max(shape[-1] for shape in shapes if shape)
                for at in packs.entries(step.shape):
                    result = self._part(out, step.shape, at)
                    packs.store(self._term(args, shapes, (*at, 0)), result)
                    for k in packs.flat(length, 1) if length <= _SHORT else packs.span(1, length):
                        term = self._term(args, shapes, (*at, k))
                        packs.store(packs.apply(fold, packs.load(result), term), result)
            case _:
                for at in packs.entries(step.shape):
                    flat = packs.offset(at, row_strides(step.shape))
                    packs.store(self._entry_of(step, args, at, flat), out, flat)
        return out

    def _entry_of(
        self, step: Instruction, args: list[Pointer], at: tuple[Index, ...], flat: Index
    ) -> Any:
        packs = self._packs
        match step.op:
            case Op.LITERAL:
                return packs.number(step.detail)
            case Op.CONSTANT:
                pool = packs.at(self._constants, step.detail)
                return packs.splat(packs.load(pool, flat))
            case Op.INDEX:
                return packs.as_pack(self._rows[step.detail])
            case Op.READ:
                entry = packs.load(self._row(*step.detail), flat)
                return entry if self._plan.tables[step.detail[0]].per_lane else packs.splat(entry)
            case Op.STRIDED:
                return packs.load(args[0], packs.offset(at, *step.detail))
            case Op.GATHER:
                pool = packs.at(self._constants, step.detail)
                return packs.load(args[0], self._do.fptosi(packs.load(pool, flat), WORD))
        shapes = [self._steps[arg].shape for arg in step.args]
        entries = [packs.load(self._part(*pair, at)) for pair in zip(args, shapes, strict=True)]
        if step.op is Op.LIBRARY:
            return packs.call(step.detail, *entries)
        return packs.apply(step.op, *entries)

    def _term(self, args: list[Pointer], shapes: list[Shape], at: tuple[Index, ...]) -> Any:
        factors = [
            self._packs.load(self._part(*pair, at)) for pair in zip(args, shapes, strict=True)
        ]
        return self._packs.apply(Op.MULTIPLY, *factors) if factors[1:] else factors[0]

    def _part(self, cell: Pointer, shape: Shape, at: tuple[Index, ...], whole: int = 0) -> Pointer:
        """Where the entry `at` is, with broadcasting; the last `whole` axes are not indexed."""
        axes = len(shape) - whole
        strides = [step * (n > 1) for n, step in zip(shape, row_strides(shape), strict=True)]
        return self._packs.at(cell, self._packs.offset(at[len(at) - axes :], tuple(strides[:axes])))

    def _begin_fold(self, number: int) -> None:
        step, packs = self._steps[number], self._packs
        if step.op == Op.ASCENDING:
            return
        out = self._cells[number] = self._room(prod(step.shape))
        start = packs.number(_FOLDS[step.op][1] if step.op in _FOLDS else 0)
        for k in packs.flat(prod(step.shape)):
            packs.store(start, out, k)
        if step.op == Op.ABSORB:
            dim = step.shape[1]
            self._copy(self._cell(step.args[0]), out, dim * dim)
            self._copy(self._cell(step.args[1]), packs.at(out, (dim + 1) * dim), dim)

    def _fold(self, number: int) -> None:
        step, packs = self._steps[number], self._packs
        args = [self._cell(arg) for arg in step.args]
        if step.op == Op.ASCENDING:
            self._copy(args[0], self._keep(number), prod(step.shape))
        elif step.op == Op.ABSORB:
            dim = step.shape[1]
            row = self._room(dim + 2)
            for arg, start, size in zip(args[2:], (0, dim, dim + 1), (dim, 1, 1), strict=True):
                self._copy(arg, packs.at(row, start), size)
            routines.absorb(packs, self._cells[number], row, self._room(2 * dim + 1), dim)
        elif step.op == Op.MERGE:
            dim = step.shape[1]
            rooms = self._room(dim + 2), self._room(2 * dim + 1)
            routines.merge(packs, self._cells[number], args[0], args[1], *rooms, dim)
        else:
            out = self._cells[number]
            for k in packs.flat(prod(step.shape)):
                folded = packs.apply(_FOLDS[step.op][0], packs.load(args[0], k), packs.load(out, k))
                packs.store(folded, out, k)

    def _sort(self, numbers: list[int]) -> None:
        packs, do, context, node = self._packs, self._do, self._context, self._rows["node"]
        span = packs.row(self._pointer(context.comparator_spans, WORD), node, 2)
        pairs = packs.row(self._pointer(context.comparators, WORD), packs.load(span), 2)
        network = do.ptrtoint(pairs, WORD), packs.load(span, 1)
        starts = packs.at(self._pointer(context.starts, WORD), node)
        rows = do.sub(packs.load(starts, 1), packs.load(starts))
        parts = -(-packs.lanes // sorting.REGISTER)
        sort = self._pointer(context.sorter, sorting.SIGNATURE)
        columns = sorted(
            self._kept[n] + k for n in numbers for k in range(prod(self._steps[n].shape))
        )
        for _, run in groupby(enumerate(columns), lambda pair: pair[1] - pair[0]):
            first, *rest = (column for _, column in run)
            address = do.ptrtoint(packs.at(self._for_links, first), WORD)
            do.call(
                sort,
                [
                    address,
                    WORD(self.link_scratch * parts),
                    WORD((1 + len(rest)) * parts),
                    rows,
                    *network,
                ],
            )

    def _write(self, writes: list[tuple[int, int]]) -> None:
        packs, tables = self._packs, self._plan.tables
        steps = self._steps
        # Copies, since a table that is read may be among those written.
        cells = [
            self._compute(steps[n]) if steps[n].op is Op.READ else self._cell(n) for _, n in writes
        ]
        for (table, number), cell in zip(writes, cells, strict=True):
            row = self._row(table, tables[table].scope)
            for k in packs.flat(prod(tables[table].shape)):
                packs.store(packs.load(cell, k if self._steps[number].shape else 0), row, k)

    def _row(self, number: int, which: str) -> Pointer:
        table = self._plan.tables[number]
        base = self._tables[number]
        if table.per_lane:
            ours = self._packs.at(base, self._lane_offset)
            base = self._do.bitcast(ours, self._in_tables.as_pointer())
        return self._packs.at(base, self._packs.offset((self._rows[which],), (prod(table.shape),)))

    def _keep(self, number: int) -> Pointer:
        offset = self._packs.offset(
            (self._rows["position"],), (self.link_scratch,), self._kept[number]
        )
        return self._packs.at(self._for_links, offset)

    def _room(self, size: int) -> Pointer:
        if size <= _ON_STACK:
            return self._entry.alloca(self._packs.type, size)
        self.node_scratch += size
        return self._entry.gep(self._for_node, [WORD(self.node_scratch - size)], inbounds=True)

    def _copy(self, source: Pointer, target: Pointer, size: int) -> None:
        for k in self._packs.flat(size):
            self._packs.store(self._packs.load(source, k), target, k)

    def _pointer(self, address: Any, to: Any) -> Pointer:
        return self._do.inttoptr(address, to.as_pointer())


def _behind_the_entry(module: Any, tables: int) -> Any:
    """An empty function that "kernel" calls with the round, its words, and each array.

    Only of arguments can LLVM be told that they do not overlap, which spares it loads and stores.
    A block's sums then stay in registers, so threads do not fight over their cache line.
    """
    entry = ir.Function(module, SIGNATURE, "kernel")
    do = ir.IRBuilder(entry.append_basic_block())
    words, *scratch, round_, slot = entry.args
    count = len(Context._fields)
    given = [Packs(do, 1).load(words, n) for n in range(count + 2 * tables)]
    addresses = [Context(*given[:count]).constants]
    for address, stride in zip(given[count::2], given[count + 1 :: 2], strict=True):
        addresses.append(do.add(address, do.mul(slot, stride)))
    args = [round_, words, *scratch, *(do.inttoptr(at, DOUBLE.as_pointer()) for at in addresses)]
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [a.type for a in args]), "stage")
    function.linkage = "internal"
    function.attributes.add("noinline")
    for array in function.args[1:]:
        array.add_attribute("noalias")
    do.call(function, args)
    do.ret_void()
    return function
