"""Which clients outlast a wait on keep-alives, when they are left running and when they are frozen.

    python -m benchmarks.frozen_clients

Each makes one request with a timeout of 3 s, against a server on loopback that answers after 10 s.
"""

import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

TRIES = 10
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


def survivals(pool: ThreadPoolExecutor, command: list[str], is_frozen: bool) -> str:
    """On waking, the timer and the bytes that have arrived race each other, so one try would not tell."""
    return f"{sum(pool.map(survives, [command] * TRIES, [is_frozen] * TRIES))} of {TRIES}"


if __name__ == "__main__":
    print("| Client | Survives on keep-alives | When frozen as well |\n|---|---|---|")
    with ThreadPoolExecutor(TRIES) as threads:
        for name, words in CLIENTS.items():
            print(f"| {name} | {survivals(threads, words, False)} | {survivals(threads, words, True)} |")
