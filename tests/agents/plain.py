"""A script that has never heard of boundedrun: `plain.py STEPS MANNER [TIMEOUT]`. It keeps no checkpoint.

MANNER is `whole` or `stream`, which wait TIMEOUT seconds for each byte and never try again, or `deadline`,
which allows TIMEOUT seconds for a whole answer and tries three times.
"""

import json
import os
import signal
import sys
import time
from urllib.request import Request, urlopen

steps, manner, timeout = int(sys.argv[1]), sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else 10


def ask(text):
    body = {"model": "worker", "messages": [{"role": "user", "content": text}], "max_tokens": 50}
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    data = json.dumps(body | {"stream": manner == "stream"}).encode()
    request = Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", data, headers)
    with urlopen(request, timeout=timeout) as response:
        answer = response.read()
    assert b"[DONE]" in answer if manner == "stream" else json.loads(answer)["choices"]


def give_up(*_):
    raise TimeoutError


def ask_within_a_deadline(text):
    signal.signal(signal.SIGALRM, give_up)
    for _ in range(3):
        try:
            signal.alarm(timeout)
            ask(text)
            return signal.alarm(0)
        except OSError:
            print("trying again", flush=True)
            time.sleep(0.5)
    sys.exit("gave up")


for step in range(1, steps + 1):
    (ask_within_a_deadline if manner == "deadline" else ask)(f"step {step}")
    print("step", step, flush=True)
