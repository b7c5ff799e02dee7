"""Lets a busy replica read several events of a stream at once.

A model writes a word every few milliseconds, and waking, reading and writing for each costs more than all
the rest of the call. So the kernel is told not to report a stream's socket for a moment.
"""

import asyncio
import socket
from contextlib import suppress
from functools import cached_property

BUSY_STREAMS = 8
WAIT_SECONDS = 0.045
"""It leaves a cohort 5 ms to be served in, so that no event waits more than 50 ms."""
_COHORT = 32
_ENOUGH_BYTES = 16 * 1024
"""The kernel reports this much at once, and a closed connection too."""


class _BorrowedSocket(socket.socket):
    """The transport's own stand-in for its socket would build and discard a real one at each use."""

    def __del__(self) -> None:
        self.detach()  # It is for the transport to close.


class Gate:
    """On one connection to a provider."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self.is_shut = False
        self._transport = transport

    @cached_property
    def _socket(self) -> socket.socket:
        return _BorrowedSocket(fileno=self._transport.get_extra_info("socket").fileno())

    def shut(self) -> None:
        self.is_shut = True
        self._report_from(_ENOUGH_BYTES)

    def open(self) -> None:
        if self.is_shut:
            self.is_shut = False
            self._report_from(1)

    def _report_from(self, size: int) -> None:
        if not self._transport.is_closing():  # Its number may be another socket's by now.
            with suppress(OSError, ValueError):
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)


class Gathering:
    """Gates open in cohorts, so that one wake-up serves many streams, and none keeps the loop for long."""

    def __init__(self) -> None:
        self.streams = 0
        self._cohort: list[Gate] = []

    def hold(self, gate: Gate) -> None:
        if self.streams < BUSY_STREAMS or gate.is_shut:
            return
        if not 0 < len(self._cohort) < _COHORT:
            self._cohort = []
            asyncio.get_running_loop().call_later(WAIT_SECONDS, _open, self._cohort)
        self._cohort.append(gate)
        gate.shut()


def _open(cohort: list[Gate]) -> None:
    while cohort:
        cohort.pop().open()
