"""Makes $CALLS calls of 20 output tokens each, and gives that number as its result. It starts quickly."""

import json
import os
import socket
import sys
from pathlib import Path

host, port = os.environ["BOUNDEDRUN_URL"].removeprefix("http://").split(":")
for number in range(int(os.environ["CALLS"])):
    message = {"role": "user", "content": f"{os.environ['BOUNDEDRUN_ITEM']} {number}"}
    body = json.dumps({"model": "worker", "messages": [message], "max_tokens": 20})
    headers = f"Authorization: Bearer {os.environ['BOUNDEDRUN_TOKEN']}\r\nContent-Length: {len(body)}"
    with socket.create_connection((host, port)) as gateway:
        gateway.sendall(f"POST /v1/chat/completions HTTP/1.0\r\n{headers}\r\n\r\n{body}".encode())
        if gateway.makefile("rb").read().split()[1] != b"200":
            sys.exit(1)
Path(os.environ["BOUNDEDRUN_RESULT"]).write_text(os.environ["CALLS"])
