"""Serves PUT: sets up each thread's writers, and passes their finished lines on in row order."""

from __future__ import annotations

import ctypes
import weakref
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from sidestep.base.errors import SASError
from sidestep.base.values import decode, encode
from sidestep.compiler.raw import lines
from sidestep.compiler.raw.destinations import Destination, Destinations
from sidestep.compiler.raw.layout import last_of
from sidestep.native.kernel import address_of
from sidestep.runtime.raw.outlets import Outlet, outlet_for
from sidestep.runtime.service import Service
from sidestep.runtime.share import Share
from sidestep.storage.buffers import allocate

if TYPE_CHECKING:
    from sidestep.runtime.execution import Execution

FLUSH_BYTES = 1 << 20
NO_LENGTH = 2**62
OVERFLOWS = {"": lines.FLOWOVER, "FLOWOVER": lines.FLOWOVER, "DROPOVER": lines.DROPOVER}
FAULTS = {
    lines.NO_MEMORY: "There is no memory for the line that PUT is building.",
    lines.LINE_OVERFLOW: "PUT statement exceeded the line size, and STOPOVER was specified.",
    lines.NO_SUCH_LINE: "The line pointer of a PUT statement is past the lines that N= makes available.",
}
_free = ctypes.CDLL(None).free
_free.argtypes, _free.restype = [ctypes.c_void_p], None


class FileService(Service[Destinations]):
    def __init__(self, run: Execution, part: Destinations) -> None:
        super().__init__(run, part)
        self.files = list(part.files.values())
        self.outlets = [outlet_for(run, file) for file in self.files]
        self.delimiters = [file.fixed_delimiter or b" " for file in self.files]
        self.leader: Share | None = None
        run.before_log.append(lambda share: self._take_lines(share, part.log.number))

    def enter(self, share: Share) -> None:
        writers = []
        for file, outlet, delimiter in zip(self.files, self.outlets, self.delimiters, strict=True):
            start = share.layout.offsets[file.writer]
            writers.append(writer := share.port.view[start : start + file.writer.size].cast("q"))
            _set_up(writer, file, outlet, delimiter)
            writer[lines.FLUSH_AT] = 0 if share.leads and file is self.part.log else FLUSH_BYTES
        share.data[self] = writers
        weakref.finalize(share.port, _free_buffers, writers)
        self.leader = share if share.leads else self.leader

    def open(self, share: Share, number: int, path: bytes) -> bytes:
        """Gives the file's physical name."""
        self._release(share, number)
        writer = share.data[self][number]
        writer[lines.PAGE_LINES], writer[lines.NEW_PAGE] = 0, 1
        return encode(self.outlets[number].open(decode(path).strip(" ")))

    def flush(self, share: Share, number: int, site: int) -> None:
        self.run.check_cancelled(share)
        writer = share.data[self][number]
        # The log's first lines appear at once, and later ones in ever larger batches.
        writer[lines.FLUSH_AT] = min(FLUSH_BYTES, writer[lines.FLUSH_AT] + writer[lines.DONE] // 16)
        if share.turn.is_set:
            share.await_turn()
        self._take_lines(share, number)
        if fault := writer[lines.FAULT]:
            raise SASError(FAULTS[fault], self.run.program.core.sites[site].at)

    def _take_lines(self, share: Share, number: int) -> None:
        writer = share.data[self][number]
        if not writer[lines.RECORDS]:
            return
        buffer, done = writer[lines.BUFFER], writer[lines.DONE]
        content = memoryview((ctypes.c_char * done).from_address(buffer))
        counts = writer[lines.RECORDS], writer[lines.SHORTEST], writer[lines.LONGEST]
        if not share.direct:
            ctypes.memmove((held := allocate(done)).address, buffer, done)
            content = memoryview(held)
        take = partial(self.outlets[number].take, content, counts)
        writer[lines.RECORDS], writer[lines.SHORTEST], writer[lines.LONGEST] = 0, NO_LENGTH, 0
        share.commit(take, done)
        ctypes.memmove(buffer, buffer + done, writer[lines.END] - done)
        for word in (lines.DONE, lines.START, lines.END):
            writer[word] -= done

    def _release(self, share: Share, number: int) -> None:
        writer = share.data[self][number]
        if writer[lines.END] > writer[lines.START] or writer[lines.OWED] or writer[lines.WINDOW]:
            lines.release.run(share.address(self.files[number].writer))
        self._take_lines(share, number)

    def drain(self, share: Share) -> None:
        """Any share but the leader is done, and can only hold a line if it has ended the step."""
        for number in range(len(self.files)):
            (self._take_lines if share.leads else self._release)(share, number)
        if not share.leads:
            _free_buffers(share.data[self])

    def finish(self) -> None:
        for outlet in self.outlets:
            for note in outlet.notes():
                self.env.log.note(note)

    def close(self) -> None:
        with ExitStack() as stack:
            for outlet in self.outlets:
                stack.callback(outlet.close)
            for number in range(len(self.files)) if self.leader else ():
                assert self.leader
                self._release(self.leader, number)


def _set_up(writer: memoryview, file: Destination, outlet: Outlet, delimiter: bytes) -> None:
    window = file.options.get("N", file.highest_line)
    overflow = last_of(file.options, "FLOWOVER", "DROPOVER", "STOPOVER")
    for word, value in {
        lines.SHORTEST: NO_LENGTH,
        lines.WIDTH: outlet.width,
        lines.OVERFLOW: OVERFLOWS.get(overflow, lines.STOPOVER),
        lines.PADDED: outlet.is_padded,
        lines.ENDING: int.from_bytes(outlet.ending, "little"),
        lines.ENDING_SIZE: len(outlet.ending),
        lines.PAGE_SIZE: outlet.page_size,
        lines.WINDOW_SIZE: outlet.page_size if window == "PAGESIZE" else window,
        lines.IS_PLAIN: window == 1 and not (outlet.is_padded or outlet.page_size or file.breaks_pages),
        lines.KEEPS_WINDOW: "N" in file.options,
        lines.DELIMITER: address_of(delimiter),
        lines.DELIMITER_USED: len(delimiter.rstrip(b" ")),
        lines.DELIMITER_SIZE: len(delimiter),
        lines.MODES: file.modes,
    }.items():
        writer[word] = value


def _free_buffers(writers: list[memoryview]) -> None:
    for writer in writers:
        for word in (lines.BUFFER, lines.WINDOW):
            _free(writer[word])
            writer[word] = 0
        writer[lines.ROOM] = writer[lines.DONE] = writer[lines.START] = writer[lines.END] = 0
