"""Real agents are paused and evicted on the embedded cluster."""

import pytest

from clients.interruptions import *  # noqa: F403 - the tests, which the real node runs too

pytestmark = pytest.mark.clients
