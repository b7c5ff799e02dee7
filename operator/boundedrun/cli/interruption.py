"""For a verb that has something to undo in the cluster, however it is ended."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def cleaning_up_on_signals() -> Iterator[None]:
    """Treats SIGTERM and SIGHUP like Ctrl-C, so that `finally` blocks run."""
    numbers = (signal.SIGTERM, signal.SIGHUP)
    before = {number: signal.getsignal(number) for number in numbers}
    for number in numbers:
        if before[number] == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
