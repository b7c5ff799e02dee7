"""A resumable loop that keeps a diary: `agent.py DIARY MANNER STEPS WIDTH GATEWAY...`. Standard library only.

Each step makes WIDTH calls at once, then a checkpoint. Every request goes to a replica picked at random,
which is harder on the ledger than a Service would be. A refused agent exits 0, to tempt a false success.
MANNER is `plain`, `forgetful` (it saves no checkpoint), a key of NEIGHBOURS or SWALLOWERS, or
`parent:DOLLARS` (it starts three children with that much each, the last with far less, and waits for them).
"""

import base64
import fcntl
import json
import os
import random
import struct
import sys
import time
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from threading import Thread

path, manner, steps, width = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
if child := os.environ.get("BOUNDEDRUN_CHILD"):
    path, manner = path.with_name(f"{path.name}.{child}"), "plain"
gateways, start = sys.argv[5:], int(os.environ["BOUNDEDRUN_ATTEMPT"])
diary = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
CHAT, MESSAGES = "/v1/chat/completions", "/v1/messages"
CHILDREN = ("first", "second", "poor")
STREAM_ENDS = (b"[DONE]", b'"message_stop"')


def note(event, **facts):
    os.write(diary, json.dumps({"event": event, "start": start, "at": time.time(), **facts}).encode() + b"\n")


def send(method, route, body, headers, timeout=12):
    """One try. Returns the whole answer's body or else None, and what the diary should say of a failure."""
    gateway = random.randrange(len(gateways))
    facts = {"route": route, "gateway": gateway, "sent": time.time()}
    connection = HTTPConnection(gateways[gateway].removeprefix("http://"), timeout=timeout)
    try:
        headers = {"Authorization": "Bearer " + os.environ["BOUNDEDRUN_TOKEN"], **headers}
        connection.request(method, route, body and json.dumps(body), headers)
        response = connection.getresponse()
        data = response.read()
    except TimeoutError:
        return None, facts | {"status": "timeout"}
    except ConnectionRefusedError:
        return None, facts | {"status": "unreachable"}
    except (OSError, HTTPException):
        return None, facts | {"status": "dropped"}
    finally:
        connection.close()
    if response.status not in (200, 202):
        is_passing = response.status == 429 or response.status > 500
        final = not is_passing or response.getheader("x-should-retry") == "false"
        text = data[:300].decode(errors="replace")
        return None, facts | {"status": response.status, "final": final, "body": text}
    if body and body.get("stream") and not any(end in data for end in STREAM_ENDS):
        return None, facts | {"status": "broken"}
    return data, facts


def ask(method, route, body=None, **headers):
    """The answer's body, after as many tries as it takes. None if the refusal is final."""
    while True:
        data, facts = send(method, route, body, headers)
        if data is not None:
            return data
        if facts.get("final"):
            return note("refused", **facts)
        note("retried", **facts)
        time.sleep(random.uniform(0.2, 1))


def prompt(word="", *, cap=200, attached=None):
    text = f"{path.name} {word} {random.random()}"
    content = [{"type": "text", "text": text}, attached] if attached else text
    messages = [{"role": "user", "content": content}]
    return {"model": "worker", "messages": messages, "max_tokens": cap, "stream": random.random() < 0.5}


def call_model(body):
    return ask("POST", random.choice([CHAT, MESSAGES]), body)


def give_up_on(word, tries):
    body = prompt(word)
    for _ in range(tries):
        note("skipped", **send("POST", CHAT, body, {})[1])


def photograph():
    header = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII", 13, b"IHDR", 1024, 768)
    data = base64.b64encode(header + os.urandom(750_000)).decode()
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}


# What a bad neighbour does before every fourth step, the first included.
NEIGHBOURS = {
    "poison": lambda: give_up_on("POISON", tries=3),
    "filtered": lambda: give_up_on("FILTERED", tries=2),
    "huge-cap": lambda: call_model(prompt(cap=128_000)),
    "slow": lambda: call_model(prompt("SLOW")),
    "large": lambda: ask("POST", CHAT, prompt(attached=photograph())),
    "lower": lambda: call_model(prompt("LOWER")),
}
# A swallower's last call, and how many seconds it waits for the answer.
SWALLOWERS = {
    "swallows-outage": (prompt("POISON"), 40),
    "swallows-ledger": (prompt(cap=4000), 40),  # it needs a larger grant than the run has had
    "swallows-timeout": (prompt("SLOW"), 1.5),
}


def is_last_call_served():
    """One try, made while the storm has the API server away, unless the storm is over."""
    while not any(path.with_name(sign).exists() for sign in ("API-AWAY", "CALM")):
        time.sleep(0.1)
    body, patience = SWALLOWERS[manner]
    data, facts = send("POST", CHAT, body, {}, patience)
    if data is None:
        note("swallowed", **facts)
    return data is not None


def take_step(number):
    if manner in NEIGHBOURS and number % 4 == 0:
        NEIGHBOURS[manner]()
    answers = []
    threads = [Thread(target=lambda: answers.append(call_model(prompt()))) for _ in range(width)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return None not in answers


def start_children():
    """Every start asks again, and must get the same children."""
    dollars = float(manner.partition(":")[2])
    budgets = dict(zip(CHILDREN, (dollars, dollars, round(dollars / 8, 6)), strict=True))
    bodies = ({"name": name, "goal": "Count", "budget": {"costUSD": usd}} for name, usd in budgets.items())
    return all(ask("POST", "/run/children", body) is not None for body in bodies)


def await_children():
    for name in CHILDREN:
        while (answer := ask("GET", f"/run/children/{name}")) and not json.loads(answer)["ended"]:
            time.sleep(0.5)
        if answer is None:
            return False
    return True


def work():
    if (found := ask("GET", "/run")) is None:
        return
    last = json.loads(found)["checkpoint"] or {"sequence": 0, "done": []}
    sequence, done = last["sequence"], last["done"]
    note("resumed", done=done)
    if manner.startswith("parent") and not start_children():
        return
    while len(done) < steps:
        if not take_step(len(done)):
            return
        done = [*done, f"{start}.{len(done)}"]
        if manner == "forgetful":
            continue
        body = {"step": len(done), "done": done, "remaining": [f"{steps - len(done)} steps"]}
        if (answer := ask("PUT", "/run/checkpoint", body, **{"If-Match": str(sequence)})) is None:
            return
        receipt = json.loads(answer)
        sequence = receipt["sequence"]
        note("acknowledged", done=done)
        if receipt["stop"]:
            return
        time.sleep(0.3)
    if manner in SWALLOWERS:
        has_swallowed = '"swallowed"' in path.read_text()  # a later start makes its last call properly
        if not (call_model(prompt()) if has_swallowed else is_last_call_served()):
            return
    if not manner.startswith("parent") or await_children():
        note("finished")


try:  # the kernel holds this lock for exactly as long as the process lives
    fcntl.flock(diary, fcntl.LOCK_EX | fcntl.LOCK_NB)
except BlockingIOError:
    note("overlapped")
note("began", pod=os.environ["HOSTNAME"])
work()
