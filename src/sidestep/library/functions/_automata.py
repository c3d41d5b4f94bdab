"""Finite automata for the plainer regular expressions, which on short text beat a call of PCRE2.

Where a pattern first matches does not depend on how Perl chooses among matches. So one pass finds it: from
the right, or from either end if the pattern starts with ^. Padding is passed over without being written out.
"""

import re
from array import array
from typing import NamedTuple

from sidestep.base.values import MAX_TEXT_LENGTH
from sidestep.native.intrinsics import as_bytes
from sidestep.native.kernel import inline_kernel
from sidestep.native.types import Ints, Text
from sidestep.native.values import BLANK

IS_FORWARD, IS_ANCHORED, START, FIRST_ACCEPTING, TABLE = range(5)
"""The words of an automaton. Its table has, for each byte, what follows each state."""
DEAD, SURE = 0, 1
"""The states in which the answer is known."""
MOST_STATES, MOST_POSITIONS, LONGEST_PATTERN, LONGEST_TEXT = 64, 128, 256, 64
EVERY_BYTE = bytes(range(256))
_ESCAPE = rb"\\[dDwWsStnrf]|\\x[\da-fA-F]{2}|\\[^\dA-Za-z]"
ATOM = re.compile(rb"%b|\[\^?+(?:%b|(?!--|&&|~~|\|\|)[^][\\])+]|[^][\\(){}*+?|^$]" % (_ESCAPE, _ESCAPE))
"""What stands for one byte, and means the same to Python as to PCRE2."""
GROUP = re.compile(rb"\((?:\?:|(?![?*]))")
REPEAT = re.compile(rb"(?:([*+?])|\{(\d+)(,(\d*))?})\??")


class _Unsuited(Exception):
    pass


class _Part(NamedTuple):
    """Of a pattern, as in Glushkov's construction. A *position* is one atom, and sets of them are bits."""

    may_be_empty: bool = True
    first: int = 0
    last: int = 0


def _members(bits: int) -> list[int]:
    return [place for place in range(bits.bit_length()) if bits >> place & 1]


class _Parser:
    def __init__(self, pattern: bytes, flags: int, is_forward: bool) -> None:
        self.pattern, self.flags, self.is_forward, self.at = pattern, flags, is_forward, 0
        self.matched: list[bytes] = []
        self.followers: list[int] = []
        self.steps = 0

    def position(self, matched: bytes) -> _Part:
        if len(self.matched) == MOST_POSITIONS:
            raise _Unsuited
        bit = 1 << len(self.matched)
        self.matched.append(matched)
        self.followers.append(0)
        return _Part(False, bit, bit)

    def link(self, before: _Part, after: _Part) -> None:
        for place in _members(before.last):
            self.followers[place] |= after.first

    def joined(self, left: _Part, right: _Part) -> _Part:
        before, after = (left, right) if self.is_forward else (right, left)
        self.link(before, after)
        return _Part(
            before.may_be_empty and after.may_be_empty,
            before.first | after.first * before.may_be_empty,
            after.last | before.last * after.may_be_empty,
        )

    def takes(self, mark: bytes) -> bool:
        found = self.pattern.startswith(mark, self.at)
        self.at += found
        return found

    def alternatives(self) -> _Part:
        part = self.sequence()
        while self.takes(b"|"):
            other = self.sequence()
            part = _Part(
                part.may_be_empty or other.may_be_empty, part.first | other.first, part.last | other.last
            )
        return part

    def sequence(self) -> _Part:
        part = _Part()
        while self.pattern[self.at : self.at + 1] not in b"|)$":
            part = self.joined(part, self.repeated())
        return part

    def repeated(self) -> _Part:
        start, copies = self.at, [self.atom()]
        if not (repeat := REPEAT.match(self.pattern, self.at)):
            return copies[0]
        least = int(repeat[2] or repeat[1] == b"+")
        is_open = repeat[1] in (b"*", b"+") or repeat[4] == b""
        count = max(least, 1) if is_open else int(repeat[4] or repeat[2] or 1)
        while len(copies) < count:
            self.at = start
            copies.append(self.atom())
        if is_open:
            self.link(copies[-1], copies[-1])
        part, self.at = _Part(), repeat.end()
        for place, each in enumerate(copies[:count]):
            part = self.joined(part, each._replace(may_be_empty=each.may_be_empty or place >= least))
        return part

    def atom(self) -> _Part:
        self.steps += 1
        if atom := ATOM.match(self.pattern, self.at):
            self.at = atom.end()
            return self.position(b"".join(re.findall(atom[0], EVERY_BYTE, self.flags)))
        if not (group := GROUP.match(self.pattern, self.at)) or self.steps > 4 * MOST_POSITIONS:
            raise _Unsuited
        self.at = group.end()
        part = self.alternatives()
        if not self.takes(b")"):
            raise _Unsuited
        return part

    def whole(self) -> tuple[_Part, bool, int]:
        """The pattern up to the end of the text, whether it starts with ^, and any position for that rest."""
        is_anchored = self.takes(b"^")
        part, rest = self.sequence(), _Part()
        if not is_anchored and self.pattern.startswith(b"|", self.at):
            self.at, self.matched, self.followers = 0, [], []
            part = self.alternatives()
        elif self.takes(b"$"):
            rest = self.position(b"\n")
        if self.at < len(self.pattern):
            raise _Unsuited
        if is_open := not rest.first:
            self.link(rest := self.position(EVERY_BYTE), rest)
        return self.joined(part, rest._replace(may_be_empty=True)), is_anchored, rest.first * is_open


def _built(pattern: bytes, flags: int, is_forward: bool) -> tuple[int, bytes]:
    """How many bytes may come first, and the automaton."""
    parser = _Parser(pattern, flags, is_forward)
    whole, is_anchored, rest = parser.whole()
    start = 1 << len(parser.followers)
    followers, last = [*parser.followers, whole.first], whole.last | start * whole.may_be_empty
    fitting = [0] * 256
    for place, matched in enumerate(parser.matched):
        for byte in matched:
            fitting[byte] |= 1 << place
    kinds, sure = list(dict.fromkeys(fitting)), rest * is_forward
    states, moves = [start], {0: [0] * len(kinds)}
    for state in states:
        onward = 0
        for place in _members(state):
            onward |= followers[place]
        moves[state] = [onward & kind for kind in kinds]
        states += (each for each in set(moves[state]) if each and not each & sure and each not in states)
        if len(states) + 2 > MOST_STATES:
            raise _Unsuited
    states.sort(key=lambda state: bool(state & last))
    numbers = {0: DEAD} | {state: number for number, state in enumerate(states, 2)}
    columns = {
        kind: bytes([DEAD, SURE, *(numbers.get(moves[state][place], SURE) for state in states)])
        for place, kind in enumerate(kinds)
    }
    words = [is_forward, is_anchored, numbers[start], 2 + sum(not state & last for state in states)]
    table = b"".join(columns[kind].ljust(MOST_STATES) for kind in fitting)
    return sum(bool(kind & whole.first) for kind in fitting), array("q", words).tobytes() + table


def automaton(pattern: bytes, flags: int) -> bytes | None:
    """For a valid pattern, if it is plain enough. The flags are those of `re`."""
    found = []
    for is_forward in (
        (True, False)[not pattern.startswith(b"^") :] if len(pattern) <= LONGEST_PATTERN else ()
    ):
        try:
            found.append(_built(pattern, flags, is_forward))
        except (_Unsuited, re.error, RecursionError):
            continue
    # The end at which fewer bytes fit gives up sooner.
    return min(found, key=lambda each: each[0])[1] if found else None


@inline_kernel
def _after(machine: Ints, state: int, byte: int) -> int:
    return (as_bytes(machine + TABLE) + MOST_STATES * byte)[state]


@inline_kernel
def first_match(machine: Ints, text: Text) -> int:
    """The position, or 0."""
    state, accepting, size = machine[START], machine[FIRST_ACCEPTING], min(text.size, MAX_TEXT_LENGTH)
    if machine[IS_FORWARD]:
        for at in range(text.used):
            state = _after(machine, state, text.data[at])
            if state <= SURE:
                return state
        for _ in range(text.used, size):
            if state == _after(machine, state, BLANK):
                break
            state = _after(machine, state, BLANK)
        return int(state == SURE or state >= accepting)
    found, at = size + 1 if state >= accepting else 0, size
    while at > text.used:
        at = text.used if state == _after(machine, state, BLANK) else at - 1
        state = _after(machine, state, BLANK)
        found = at + 1 if state >= accepting else found
    while at > 0:
        state = _after(machine, state, text.data[at - 1])
        if state == DEAD:
            break
        found, at = at if state >= accepting else found, at - 1
    return int(found == 1) if machine[IS_ANCHORED] else found
