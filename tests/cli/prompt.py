"""A full-screen program that knows nothing of boundedrun. Each key is a command, and it answers in a line."""

import itertools
import json
import os
import signal
import sys
import termios
import tty
import urllib.error
import urllib.request

numbers = itertools.count()


def say(text):
    os.write(1, f"<{text}>\n".encode())


def ask():
    body = {"model": "worker", "messages": [{"role": "user", "content": f"{os.getpid()} {next(numbers)}"}]}
    request = urllib.request.Request(
        f"{os.environ['OPENAI_BASE_URL']}/chat/completions",
        json.dumps(body | {"max_tokens": 50}).encode(),
        {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"},
    )
    try:
        with urllib.request.urlopen(request) as answer:
            return "answered" if "choices" in json.load(answer) else "refused"
    except (OSError, ValueError):
        return "refused"


usual = termios.tcgetattr(0)
tty.setcbreak(0)
signal.signal(signal.SIGINT, lambda *_: say("interrupted"))
signal.signal(signal.SIGWINCH, lambda *_: say(f"{os.get_terminal_size().columns} columns"))
say(f"ready as {os.getpid()}")
while not (key := os.read(0, 1).decode()).isdigit():
    say(ask() if key == "a" else f"typed {key}")
termios.tcsetattr(0, termios.TCSANOW, usual)
sys.exit(int(key))
