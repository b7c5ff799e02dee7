"""A program on a real pseudo-terminal, driven as a person would drive it."""

import codecs
import fcntl
import os
import select
import signal
import struct
import subprocess
import termios
import time
from contextlib import suppress


class Terminal:
    def __init__(self, *argv, env=None):
        self._keyboard, self._device = os.openpty()
        self.resize(24, 100)
        self.screen, self._read_to = "", 0
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self.process = subprocess.Popen(
            [*map(str, argv)],
            env=os.environ | {"TERM": "xterm-256color"} | (env or {}),
            preexec_fn=lambda: os.login_tty(self._device),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        os.close(self._keyboard)
        os.close(self._device)

    @property
    def is_raw(self):
        return not termios.tcgetattr(self._keyboard)[3] & termios.ICANON

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def type_until_exit(self, keys, tries=60):
        """Types `keys` for as long as a full-screen program has the terminal."""
        for _ in range(tries):
            if self.is_raw:
                self.type(keys)
                for _ in range(4):
                    self._read()

    def resize(self, rows, columns):
        fcntl.ioctl(self._keyboard, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def expect(self, text, timeout=90):
        """Waits for `text` to be shown after whatever was last expected."""
        give_up_at = time.monotonic() + timeout
        while (at := self.screen.find(text, self._read_to)) < 0:
            assert time.monotonic() < give_up_at, f"no {text!r} in:\n{self.screen}"
            assert self._read() or self.process.poll() is None or self._read(), (
                f"no {text!r} in:\n{self.screen}"
            )
        self._read_to = at + len(text)

    def exit_code(self, timeout=90):
        give_up_at = time.monotonic() + timeout
        while self._read() or self.process.poll() is None:
            assert time.monotonic() < give_up_at, f"it has not exited:\n{self.screen}"
        return self.process.returncode

    def _read(self):
        if is_ready := bool(select.select([self._keyboard], [], [], 0.1)[0]):
            self.screen += self._decoder.decode(os.read(self._keyboard, 2**16))
        return is_ready
