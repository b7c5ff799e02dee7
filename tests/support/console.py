"""A real `boundedrun ui`, and a client that has opened the address that it printed."""

import html
import re
import subprocess
import sys
from contextlib import closing, contextmanager

import httpx


class Console:
    def __init__(self, url, pid):
        self.url, self.pid, self.root = url, pid, url.partition("?")[0]
        self.origin = re.match("http://[^/]+", url)[0]
        self.web = httpx.Client(base_url=self.root, trust_env=False, follow_redirects=True, timeout=60)
        self.web.get(url).raise_for_status()

    def read(self, path="", status=200):
        """The words of a page."""
        answer = self.web.get(path)
        assert answer.status_code == status, answer.text
        return words(answer.text)

    def press(self, path, **fields):
        """The words of the page that a button leads to."""
        answer = self.web.post(path, data=fields, headers={"Origin": self.origin})
        return words(answer.raise_for_status().text)


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


@contextmanager
def console(*args, **options):
    command = [sys.executable, "-m", "boundedrun", *map(str, args), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            opened = Console(process.stdout.readline().strip(), process.pid)
            with closing(opened.web):
                yield opened
        finally:
            process.terminate()
