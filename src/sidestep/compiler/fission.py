"""Divides a loop over very many columns into passes over a few of them each.

The processor fetches ahead in only a few columns, and LLVM vectorises no loop that has many.
"""

from __future__ import annotations

import copy
from collections.abc import Collection
from itertools import count

from sidestep.compiler import ir
from sidestep.compiler.ir import Assign, Block, Const, Expr, Home, Instruction, Load, Type, Var
from sidestep.compiler.marking import MOST_ROWS
from sidestep.compiler.primitives import expr, op

COLUMNS_IN_PASS = 4
MOST_HANDED_ON = 48
"""How many values may wait for a later pass at once. Each takes stack for every row."""
ELEMENTS = {Type.NUMBER: ("double", "peek_number"), Type.INT: ("i64", "peek_int")}


class _Indivisible(Exception):
    pass


def divide(entry: Block, kept: Collection[ir.Place]) -> bool:
    """Changes `entry`, which leads to a loop of a test and one block, if its rows are independent.

    Only the `kept` variables and those of the port have their right values afterwards.
    """
    loop = entry.jump.targets[0]
    try:
        _Divider(loop, kept).rebuild(entry)
    except _Indivisible:
        return False
    return True


def _loaded(item: Instruction) -> list[Var]:
    return list(dict.fromkeys(each.var for each in ir.subexpressions(item.args) if isinstance(each, Load)))


def _is_peek(instruction: Instruction) -> bool:
    return getattr(instruction.args[0], "name", "").startswith("peek")


class _Divider:
    def __init__(self, loop: Block, kept: Collection[ir.Place]) -> None:
        self.loop = loop
        self.makers: dict[Var, Instruction] = {}
        self.latest: dict[Var, Expr] = {}
        """What each variable holds by now, in terms of values and of the variables as the row starts."""
        self.steps: list[Instruction] = []
        for instruction in loop.jump.targets[0].instructions:
            self._take(instruction)
        finals = {var: value for var, value in self.latest.items() if var in kept or var.home is Home.PORT}
        self.counters = [var for var, value in finals.items() if self._counts(var, value)]
        self.finals = [Assign(var, finals[var]) for var in finals if var not in self.counters]
        self.advances = [Assign(var, finals[var]) for var in self.counters]

    def _take(self, instruction: Instruction) -> None:
        instruction = copy.copy(instruction)
        instruction.args = [self._substituted(arg) for arg in instruction.args]
        if isinstance(instruction, ir.Poke):
            self.steps.append(instruction)
            return
        if not isinstance(instruction, Assign) or instruction.results[0].addressed:
            raise _Indivisible
        (var,), (value,) = instruction.results, instruction.args
        if value.args:
            self.steps.append(Assign(held := ir.Value(value.type), value))
            self.makers[held], value = self.steps[-1], Load(held)
        self.latest[var] = value

    def _substituted(self, value: Expr) -> Expr:
        if isinstance(value, Load) and value.type is not Type.TEXT:
            return self.latest.get(value.var, value)
        if isinstance(value, ir.Primitive | ir.Call) and value.type is not Type.TEXT:
            value = copy.copy(value)
            value.args = [self._substituted(arg) for arg in value.args]
        elif not isinstance(value, Const | ir.Address):
            raise _Indivisible
        return value

    def _counts(self, var: Var, value: Expr) -> bool:
        made = (
            self.makers[value.var].args[0] if isinstance(value, Load) and value.var in self.makers else value
        )
        is_sum = getattr(made, "name", "") == "add" and isinstance(made.args[1], Const)
        return is_sum and getattr(made.args[0], "var", None) is var

    def _passes(self) -> list[list[Instruction]]:
        """Each step comes as soon as the last column that it needs has been read."""
        own = {each.results[0] for each in self.finals}
        needed, pending = (
            set(),
            [*self.finals, *self.advances, *(each for each in self.steps if not each.results)],
        )
        while pending:
            needed.add(step := pending.pop())
            pending += [
                each for var in _loaded(step) if (each := self.makers.get(var)) and each not in needed
            ]
        turns: dict[Instruction, int] = {}
        readers: dict[Var, set[Instruction]] = {var: set() for var in own}
        reads = count()
        steps = [each for each in (*self.steps, *self.finals) if each in needed]
        for step in steps:
            loaded = _loaded(step)
            turn = max((turns[self.makers[var]] for var in loaded if var in self.makers), default=-1)
            if turn < 0 and _is_peek(step):
                turn = next(reads) // COLUMNS_IN_PASS
            is_free = step.results and step.results[0] not in own and own.isdisjoint(loaded)
            turns[step] = turn if is_free else max(turn, 0)
            for var in own.intersection(loaded):
                readers[var].add(step)
        for final in self.finals:
            if own.intersection(_loaded(final)) or any(
                turns[reader] != turns[final] for reader in readers[final.results[0]]
            ):
                raise _Indivisible
        self.free = {step.results[0] for step, turn in turns.items() if turn < 0}
        """The values that need no column, and that each pass computes for itself."""
        passes: list[list[Instruction]] = [[] for _ in range(1 + max(turns.values()))]
        for step in (each for each in steps if turns[each] >= 0):
            passes[turns[step]].append(step)
        return passes

    def rebuild(self, entry: Block) -> None:
        passes = self._passes()
        last_use = {var: turn for turn, steps in enumerate(passes) for each in steps for var in _loaded(each)}
        numbers = count(1 + max(block.number for block in ir.reachable(entry)))
        starts = [Assign(ir.Value(var.type), Load(var)) for var in self.counters]
        row = Var("row of the pass", Type.INT, Home.LOCAL)
        rewind = [
            Assign(var, Load(start.results[0])) for var, start in zip(self.counters, starts, strict=True)
        ]
        rooms: list[Assign] = []
        spare: list[Expr] = []
        self.waiting: dict[Var, Expr] = {}
        previous = first = Block(next(numbers))
        first.jump = ir.Goto(first)
        for turn, steps in enumerate(passes):
            opening, test, body = (Block(next(numbers)) for _ in range(3))
            self.here: dict[Var, Expr] = {}
            self.code, self.row = body.instructions, Load(row)
            for step in steps:
                self._emit(step)
                if step.results and step.results[0] in self.makers and last_use[step.results[0]] > turn:
                    if not spare:
                        rooms.append(Assign(ir.Value(Type.POINTER), ir.Room(8 * MOST_ROWS)))
                        spare.append(Load(rooms[-1].results[0]))
                    self._hand_on(step.results[0], spare.pop())
            for step in self.advances:
                self._emit(step)
            self.code.append(Assign(row, op("add", Load(row), 1)))
            spare += [self.waiting.pop(var) for var in list(self.waiting) if last_use[var] == turn]
            previous.jump.targets[-1] = opening
            opening.instructions, opening.jump = [*rewind, Assign(row, expr(0))], ir.Goto(test)
            test.jump = ir.Branch(self._condition(), body, self.loop.jump.targets[1])
            body.jump, previous = ir.Goto(test), test
        if len(rooms) > MOST_HANDED_ON:
            raise _Indivisible
        entry.instructions += [*starts, *rooms]
        entry.jump = ir.Goto(first)

    def _condition(self) -> Expr:
        self.latest = {}
        for each in self.loop.instructions:
            self.latest[each.results[0]] = self._substituted(each.args[0])
        return self._substituted(self.loop.jump.args[0])

    def _hand_on(self, var: Var, room: Expr) -> None:
        value = op("bool_to_int", self.here[var]) if var.type is Type.BOOL else self.here[var]
        if value.type not in ELEMENTS:
            raise _Indivisible
        self.code.append(ir.Poke(ELEMENTS[value.type][0], room, self.row, value))
        self.waiting[var] = room

    def _emit(self, step: Instruction) -> None:
        step = copy.copy(step)
        step.args = [self._in_pass(arg) for arg in step.args]
        if step.results and (var := step.results[0]) in self.makers:
            step.results = (ir.Value(var.type),)
            self.here[var] = Load(step.results[0])
        self.code.append(step)

    def _in_pass(self, value: Expr) -> Expr:
        if value.args:
            value = copy.copy(value)
            value.args = [self._in_pass(arg) for arg in value.args]
        if not isinstance(value, Load) or value.var not in self.makers:
            return value
        var = value.var
        if var in self.free and var not in self.here:
            self._emit(self.makers[var])
        if var in self.here:
            return self.here[var]
        fetched = op(ELEMENTS.get(var.type, ELEMENTS[Type.INT])[1], self.waiting[var], self.row)
        return op("ne", fetched, 0) if var.type is Type.BOOL else fetched
