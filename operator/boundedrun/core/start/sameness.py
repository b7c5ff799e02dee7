"""Whether two exchanges are the same but for times, ids and counters, and whether one is a wait.

A number is ignored only where its form or its name shows it to be incidental. So `12 failed`, `45%` and
`page 7` all count as news.
"""

import re
import string

import xxhash

_WORDS = (string.ascii_letters + string.digits + " .-_\\").encode()
_SHORT_ACTION_BYTES = 128
_READ_BYTES = 8192
"""Of a longer text, this much at each end is searched. Its middle must repeat exactly."""

_AS_NAMED = rb"""[\\"':=# ]{1,6}[\w-]*\d[\w-]*"""
_OF_THE_TRY = rb"attempts?|try|tries|retry|retries|nonce|timestamp|x-(?:request|trace|correlation)-id"
_OF_THE_TRY_OR_THE_WORK = _OF_THE_TRY + rb"|(?:request|trace|correlation)[_ -]?id"
"""An agent that approves one request after another names each by its id."""
_OF_THE_SYSTEM = (
    rb"iteration|loop|poll|check|call|request|req|run|seq|sequence|counter|tick|token count"
    rb"|\w*_id|id|uuid|p?pid|pgid|port|elapsed|uptime|duration|latency|time|ts"
)
_OPAQUE = (
    rb"\d{4}-\d\d-\d\d[t ]\d\d:[\d:.,]+|\d\d?:\d\d:\d\d(?:[.,]\d+)?|(?<!:)\d\d:\d\d\b"  # times of day
    rb"|(?:1[7-9]|2[01])\d{8}(?:\d{3}){0,3}(?:\.\d+)?\b"  # Unix times
    rb"|[0-9a-f]{8}-[0-9a-f-]{27}|0x[0-9a-f]{6,}|(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{6,}\b"
    rb"|(?:req|msg|call|toolu|trace)_\w{6,}|tmp\w{6,}|[a-z]*\d+[a-z]+\d[a-z\d]{8,}"
)
_DURATION = rb"\d+(?:\.\d+)? ?(?:ns|us|ms|s|secs?|seconds?|min|minutes?)\b|\d+m\d+(?:\.\d+)?s"
_ORDINAL = rb"\d+(?:st|nd|rd|th) (?:attempt|try|time)|(?<=#)\d+"

_IN_ANY_ACTION = re.compile(rb"\b(?:%b)%b" % (_OF_THE_TRY, _AS_NAMED))
_IN_A_FAILED_ACTION = re.compile(rb"\b(?:(?:%b)%b|%b)" % (_OF_THE_TRY_OR_THE_WORK, _AS_NAMED, _OPAQUE))
_IN_AN_OUTCOME = re.compile(
    rb"\b(?=\w)(?:(?:%b|%b)%b|%b|%b|%b)"
    % (_OF_THE_TRY_OR_THE_WORK, _OF_THE_SYSTEM, _AS_NAMED, _OPAQUE, _DURATION, _ORDINAL)
)
_FAILURE = re.compile(
    rb"(?<!\b0 )(?<!\bno )(?:error|fail(?:ed|ure)?|exception|traceback|denied|timed out)s?\b"
    rb"""(?![\\"']*: ?(?:null|none|false|0|\[\]))|exit(?:ed with)? code:? [1-9]|returncode>[1-9]"""
)
_WAITS = re.compile(rb"\b(?:sleep|wait|poll|watch)")
_NOT_YET = re.compile(
    rb"pending|queued|in.progress|not (?:yet|ready)|waiting|starting|running(?! \d)|unavailable|refused"
)


def shape_of(action: bytes, outcome: bytes) -> int:
    """A cheap hash, mostly of punctuation. Exchanges that differ in it are not the same."""
    is_short = len(action) <= _SHORT_ACTION_BYTES
    outline = _IN_A_FAILED_ACTION.sub(b"", _ends(action)) if is_short else action.translate(None, _WORDS)
    return xxhash.xxh3_64_intdigest(outline + outcome.translate(None, _WORDS))


def gist_of(action: bytes, outcome: bytes) -> int:
    """A hash of all that is not incidental. An id in an action that worked names a new piece of work."""
    did, said = _IN_ANY_ACTION.sub(b"", _ends(action)), _ends(outcome)
    if (without_ids := _IN_A_FAILED_ACTION.sub(b"", did)) != did and _FAILURE.search(said):
        did = without_ids
    parts = did, _IN_AN_OUTCOME.sub(b"", said), _middle(action), _middle(outcome)
    return xxhash.xxh3_64_intdigest(b"\0".join(parts))


def may_be_waiting(action: bytes, outcome: bytes) -> bool:
    """A slow command that fails again and again is not a poll, unless the agent says that it waits."""
    said = _ends(outcome)
    return not _FAILURE.search(said) or bool(_NOT_YET.search(said) or _WAITS.search(_ends(action)))


def _ends(text: bytes) -> bytes:
    ends = text if len(text) <= 2 * _READ_BYTES else text[:_READ_BYTES] + text[-_READ_BYTES:]
    return ends.replace(b"\\n", b" ").replace(b"\\t", b" ").lower()


def _middle(text: bytes) -> bytes:
    return text[_READ_BYTES:-_READ_BYTES]
