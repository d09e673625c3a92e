"""LLVM instructions on packs: one double for each run, side by side in a vector register.

No instruction is fused or reordered, so results depend neither on the lanes nor the processor.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from math import prod
from typing import Any, TypeAlias

from llvmlite import ir

from truefuse.maths.ops import Op
from truefuse.maths.value import Shape

Pack: TypeAlias = Any
Pointer: TypeAlias = Any
Index: TypeAlias = Any  # a Python int when it is known at compile time

WORD = ir.IntType(64)
DOUBLE = ir.DoubleType()
UNROLLED = 5  # longer axes get real loops, so that the code does not grow with the dimension
_WHOLE = 2.0**52  # added to a whole number, it leaves that number in the low bits
_ARITHMETIC = {Op.ADD: "fadd", Op.SUBTRACT: "fsub", Op.MULTIPLY: "fmul", Op.DIVIDE: "fdiv"}
_INTRINSICS = {Op.ABS: "fabs", Op.SQRT: "sqrt", Op.FLOOR: "floor", Op.RINT: "rint"}
_COMPARISONS = {Op.LESS: "<", Op.LESS_EQUAL: "<=", Op.EQUAL: "=="}


class Packs:
    def __init__(self, builder: Any, lanes: int, written_out: int = UNROLLED) -> None:
        self.builder, self._written_out = builder, written_out  # entries that get no loop
        self.lanes = lanes
        self.type = ir.VectorType(DOUBLE, lanes) if lanes > 1 else DOUBLE
        self.bits = ir.VectorType(WORD, lanes) if lanes > 1 else WORD

    def number(self, value: float) -> Pack:
        return self.type([value] * self.lanes if self.lanes > 1 else value)

    def word(self, value: int) -> Pack:
        return self.bits([value] * self.lanes if self.lanes > 1 else value)

    def splat(self, scalar: Any) -> Pack:
        if self.lanes == 1:
            return scalar
        first = self.builder.insert_element(self.type(ir.Undefined), scalar, WORD(0))
        return self.builder.shuffle_vector(
            first, first, ir.VectorType(ir.IntType(32), self.lanes)(None)
        )

    def as_pack(self, index: Index) -> Pack:
        return self.splat(self.builder.sitofp(_word(index), DOUBLE))

    def at(self, pointer: Pointer, index: Index) -> Pointer:
        return self.builder.gep(pointer, [_word(index)], inbounds=True) if index else pointer

    def row(self, pointer: Pointer, number: Index, length: int) -> Pointer:
        return self.at(pointer, self.offset((number,), (length,)))

    def load(self, pointer: Pointer, index: Index = 0) -> Any:
        return self.builder.load(self._place(pointer, index), align=8)

    def store(self, value: Any, pointer: Pointer, index: Index = 0) -> None:
        self.builder.store(value, self._place(pointer, index), align=8)

    def _place(self, pointer: Pointer, index: Index) -> Pointer:
        """In a row of wider packs, only our lanes."""
        place = self.at(pointer, index)
        wider = isinstance(pointer.type.pointee, ir.VectorType)
        return self.builder.bitcast(place, self.type.as_pointer()) if wider else place

    def offset(self, indices: tuple[Index, ...], strides: Shape, start: Index = 0) -> Index:
        for index, stride in zip(indices, strides, strict=True):
            if isinstance(index, int) and isinstance(start, int):
                start += index * stride
            else:
                start = self.builder.add(_word(start), self.builder.mul(_word(index), WORD(stride)))
        return start

    @contextmanager
    def loop(self, start: Index, stop: Index) -> Iterator[Index]:
        builder = self.builder
        before = builder.block
        test, body, after = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        counter = builder.phi(WORD)
        counter.add_incoming(_word(start), before)
        builder.cbranch(builder.icmp_signed("<", counter, _word(stop)), body, after)
        builder.position_at_end(body)
        yield counter
        counter.add_incoming(builder.add(counter, WORD(1)), builder.block)
        builder.branch(test)
        builder.position_at_end(after)

    @contextmanager
    def if_any(self, condition: Pack, holds: bool) -> Iterator[None]:
        """Code that runs only if the condition holds, or else fails, in some lane."""
        builder, flags = self.builder, ir.IntType(self.lanes)
        lanes = self.holds(condition)
        lanes = builder.bitcast(lanes if holds else builder.not_(lanes), flags)
        with builder.if_then(builder.icmp_unsigned("!=", lanes, flags(0))):
            yield

    def span(self, start: Index, stop: Index) -> Iterator[Index]:
        """Like `range`: the body of a `for` over it is unrolled, or becomes a loop."""
        if isinstance(start, int) and isinstance(stop, int) and stop - start <= UNROLLED:
            yield from range(start, stop)
        else:
            with self.loop(start, stop) as counter:
                yield counter

    def flat(self, stop: int, start: int = 0) -> Iterator[Index]:
        """A `span` for a body of a few instructions."""
        yield from (
            range(start, stop) if stop - start <= self._written_out else self.span(start, stop)
        )

    def entries(self, shape: Shape) -> Iterator[tuple[Index, ...]]:
        if prod(shape) <= self._written_out:
            yield from product(*map(range, shape))
            return
        for first in self.span(0, shape[0]):
            for rest in self.entries(shape[1:]):
                yield (first, *rest)

    def apply(self, op: Op, *args: Pack) -> Pack:
        builder = self.builder
        match op:
            case Op.ADD | Op.SUBTRACT | Op.MULTIPLY | Op.DIVIDE:
                return getattr(builder, _ARITHMETIC[op])(*args)
            case Op.NEGATE:
                return builder.fneg(*args)
            case Op.ABS | Op.SQRT | Op.FLOOR | Op.RINT:
                return builder.call(self._intrinsic(_INTRINSICS[op]), args)
            case Op.LESS | Op.LESS_EQUAL | Op.EQUAL:
                return self._one_if(builder.fcmp_ordered(_COMPARISONS[op], *args))
            case Op.AND | Op.OR:
                combine = builder.and_ if op is Op.AND else builder.or_
                return self._one_if(combine(*map(self.holds, args)))
            case Op.WHERE:
                return builder.select(self.holds(args[0]), *args[1:])
            case Op.MINIMUM | Op.MAXIMUM:
                first_wins = builder.fcmp_ordered("<" if op == Op.MINIMUM else ">", *args)
                return builder.select(first_wins, *args)
            case Op.EXPONENT:
                field = builder.lshr(builder.bitcast(args[0], self.bits), self.word(52))
                return builder.fsub(self.from_low_bits(field), self.number(1023))
            case Op.TWO_TO:
                field = self.to_low_bits(builder.fadd(args[0], self.number(1023)))
                return builder.bitcast(builder.shl(field, self.word(52)), self.type)
        raise NotImplementedError(op)

    def call(self, name: str, *args: Pack) -> Pack:
        """A function of the C library, lane by lane."""
        builder, signature = self.builder, ir.FunctionType(DOUBLE, [DOUBLE] * len(args))
        function = builder.module.globals.get(name) or ir.Function(builder.module, signature, name)
        function.attributes.add("nobuiltin")  # or LLVM might put other digits in its place
        if self.lanes == 1:
            return builder.call(function, args)
        result = self.type(ir.Undefined)
        for lane in map(WORD, range(self.lanes)):
            numbers = [builder.extract_element(arg, lane) for arg in args]
            found = builder.call(function, numbers)
            result = builder.insert_element(result, found, lane)
        return result

    def holds(self, condition: Pack) -> Any:
        return self.builder.fcmp_unordered("!=", condition, self.number(0))

    def to_low_bits(self, whole: Pack) -> Pack:
        """Below 2⁵², this and its inverse are quicker than conversions, which AVX2 lacks."""
        return self.builder.bitcast(self.builder.fadd(whole, self.number(_WHOLE)), self.bits)

    def from_low_bits(self, bits: Pack) -> Pack:
        whole = self.builder.or_(bits, self.word(0x433 << 52))
        return self.builder.fsub(self.builder.bitcast(whole, self.type), self.number(_WHOLE))

    def _one_if(self, holds: Any) -> Pack:
        return self.builder.select(holds, self.number(1), self.number(0))

    def _intrinsic(self, name: str) -> Any:
        module = self.builder.module
        name = f"llvm.{name}.{f'v{self.lanes}' if self.lanes > 1 else ''}f64"
        signature = ir.FunctionType(self.type, [self.type])
        return module.globals.get(name) or ir.Function(module, signature, name)


def _word(index: Index) -> Any:
    return WORD(index) if isinstance(index, int) else index
