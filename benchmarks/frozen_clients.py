"""Which clients outlast a wait on keep-alives, when they are left running and when they are frozen.

    python -m benchmarks.frozen_clients

Each makes one try with a timeout of 3 s, against a server on loopback that answers after 10 s.
"""

import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

WAIT_SECONDS = 10
SIGNALS = {2: signal.SIGSTOP, 8: signal.SIGCONT}
_AIOHTTP = """
import aiohttp, asyncio, sys
async def main():
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=3)) as web:
        await (await web.get(sys.argv[1])).read()
asyncio.run(main())
"""
_PYTHON = {
    "urllib": "import sys, urllib.request as web; web.urlopen(sys.argv[1], timeout=3).read()",
    "requests": "import sys, requests; requests.get(sys.argv[1], timeout=3)",
    "httpx": "import sys, httpx; httpx.get(sys.argv[1], timeout=3)",
    "httpx, async": "import asyncio, httpx, sys; asyncio.run(httpx.AsyncClient(timeout=3).get(sys.argv[1]))",
    "aiohttp, total": _AIOHTTP,
}
CLIENTS = {name: [sys.executable, "-c", code] for name, code in _PYTHON.items()} | {
    "curl, --max-time": ["curl", "--silent", "--max-time", "3"],
    "Node, AbortSignal": [
        "node",
        "-e",
        "fetch(process.argv[1], {signal: AbortSignal.timeout(3000)}).then(answer => answer.text())",
    ],
}


def survives(command: list[str], is_frozen: bool) -> bool:
    """As in a real pause, a frozen client is thawed before its answer comes."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        quiet = subprocess.DEVNULL
        client = subprocess.Popen(
            [*command, url], stdout=quiet, stderr=quiet, env={"PATH": os.environ["PATH"]}
        )
        with server.accept()[0] as connection, suppress(OSError):
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            for second in range(1, WAIT_SECONDS + 1):
                time.sleep(1)
                if is_frozen and second in SIGNALS:
                    client.send_signal(SIGNALS[second])
                connection.sendall(b"1\r\n \r\n")
            connection.sendall(b"2\r\n{}\r\n0\r\n\r\n")
        return client.wait() == 0


if __name__ == "__main__":
    with ThreadPoolExecutor(4) as pool:
        tries = {
            name: [pool.submit(survives, command, is_frozen) for is_frozen in (False, True)]
            for name, command in CLIENTS.items()
        }
    print("| Client | With keep-alives | Frozen as well |\n|---|---|---|")
    for name, results in tries.items():
        print("|", name, *(f"| {'Survives' if each.result() else 'Times out'}" for each in results), "|")
