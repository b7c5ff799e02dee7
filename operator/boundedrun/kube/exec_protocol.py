"""The WebSocket protocol of `pods/exec`. The first byte of each message names its channel."""

from enum import IntEnum

PROTOCOL = "v4.channel.k8s.io"
"""The API server passes this version on to the kubelet as it is. Later ones it translates to SPDY."""


class Channel(IntEnum):
    OUTPUT = 1
    ERRORS = 2
    STATUS = 3
