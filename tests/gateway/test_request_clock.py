"""The hour that one request may take does not count its pauses."""

import asyncio
import time
from unittest.mock import Mock

import pytest

from boundedrun.gateway import inbound
from boundedrun.runtime.tasks import Tasks


async def test_a_request_is_not_timed_out_while_it_is_paused_but_is_afterwards():
    http = Mock(headers={}, **{"transport.is_closing.return_value": False})
    request = inbound.Inbound(http, began_at=time.time() - inbound.LONGEST_SECONDS + 0.1)
    sweeping, has_outlasted_its_pause = asyncio.create_task(inbound.sweep({request}, Tasks())), False
    with pytest.raises(TimeoutError):
        async with request.deadline:
            with request.paused(None):
                await asyncio.sleep(0.6)
            has_outlasted_its_pause = True
            await asyncio.sleep(30)
    sweeping.cancel()

    assert has_outlasted_its_pause
