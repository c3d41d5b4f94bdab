# mypy: disable-error-code=empty-body
"""Lets a hasty variant make its outputs' null bitmaps from what it knows, without reading the columns back.

Each row leaves a byte for each distinct pattern of missing values, and those are packed after the last row.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from sidestep.compiler import ir
from sidestep.compiler.ir import Assign, Instruction, Load, Type
from sidestep.compiler.primitives import op, select
from sidestep.compiler.program import Output, Program
from sidestep.compiler.tracing import Stored
from sidestep.native.intrinsics import copy, count_ones
from sidestep.native.kernel import intrinsic, separate_kernel
from sidestep.native.types import Bytes, Ints

MOST_ROWS = 2048
"""That a hasty variant may be given at a time."""
UNKNOWN, NONE_MISSING, MARKED = range(3)
"""What a variant says of a column. It leaves a word that its rows only partly fill to the runtime."""


@intrinsic(
    """%flags = load <64 x i8>, ptr %a0, align 1
    %clear = icmp eq <64 x i8> %flags, zeroinitializer
    %r = bitcast <64 x i1> %clear to i64
    ret i64 %r"""
)
def _clear_bits(flags: Bytes) -> int: ...


@separate_kernel
def _pack(flags: Bytes, start: int, stop: int, marks: Ints) -> int:
    """Gives how many flags are set."""
    first = min(stop, start + 63 & -64)
    last, missing = max(first, stop & -64), 0
    for row in range(first, last, 64):
        word = marks[row >> 6] = _clear_bits(flags + (row - start))
        missing += count_ones(~word)
    for row in range(start, first):
        missing += flags[row - start]
    for row in range(last, stop):
        missing += flags[row - start]
    return missing


@separate_kernel
def _repeat(model: Ints, start: int, stop: int, marks: Ints) -> None:
    first = start + 63 >> 6
    copy(marks + first, model + first, 8 * max(0, (stop >> 6) - first))


class Marking:
    def __init__(self, program: Program, roomy: list[Output]) -> None:
        self.program, self.roomy = program, roomy
        self.stores: dict[Hashable, list[tuple[ir.Block, Stored]]] = {}
        self.opening: list[Instruction] = []
        self.closing: list[Instruction] = []
        self.counts: dict[Hashable, ir.Expr] = {}
        """For the patterns that are stored in one place: in how many rows they held."""
        self.states = bytearray()

    def note(self, block: ir.Block, stored: Stored) -> None:
        self.stores.setdefault(stored.column, []).append((block, stored))

    def add_code(self, in_step: list[Output]) -> None:
        for output in self.program.outputs:
            self.opening.append(Assign(start := ir.Value(Type.INT), Load(output.count)))
            models: dict[Hashable, ir.Expr] = {}
            for column in (output.written[variable] for variable in output.numbers):
                stores = self.stores.get(column, [])
                pattern = tuple(stored.pattern for _, stored in stores)
                if not any(pattern) or output not in self.roomy:
                    self.states.append(UNKNOWN if any(pattern) else NONE_MISSING)
                    continue
                rest = [Load(start), Load(output.count), Load(column.data)]
                if pattern in models:
                    self.closing.append(ir.Invoke(_repeat, [models[pattern], *rest], []))
                else:
                    models[pattern], count = Load(column.data), ir.Var("missing", Type.INT, ir.Home.LOCAL)
                    self.closing.append(ir.Invoke(_pack, [self._flags(stores, Load(start)), *rest], [count]))
                    if len(pattern) == 1 and output in in_step:
                        self.counts[pattern[0]] = Load(count)
                self.states.append(MARKED)

    def _flags(self, stores: list[tuple[ir.Block, Stored]], start: ir.Expr) -> ir.Expr:
        self.opening.append(Assign(room := ir.Value(Type.POINTER), ir.Room(MOST_ROWS + 64)))
        for block, stored in stores:
            flag = op("bool_to_int", stored.is_missing)
            block.instructions.append(ir.Poke("i8", Load(room), op("sub", stored.row, start), flag))
        return Load(room)

    def report(self, is_proved: ir.Expr) -> Iterator[Instruction]:
        yield from self.closing
        known = self.program.column_states
        yield Assign(known, select(is_proved, ir.Const(Type.POINTER, bytes(self.states)), Load(known)))
