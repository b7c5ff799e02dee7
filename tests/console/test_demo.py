"""`boundedrun demo --ui`."""

import os

import pytest

from support.cluster import eventually
from support.console import console

pytestmark = pytest.mark.slow


@pytest.mark.long
def test_the_demo_has_something_to_show_on_every_page(tmp_path):
    with console("demo", "--ui", env=os.environ | {"TMPDIR": str(tmp_path)}) as ui:
        eventually(
            lambda: "Paused fix-flaky-tests" in (page := ui.read()) and "Exhausted migrate" in page, 200
        )

        assert "moved to simulated/medium" in ui.read("runs/payments/migrate-billing-api")
        assert "read_file" in ui.read("runs/payments/fix-flaky-tests/transcript")
        assert "The demo made its calls up" in ui.read("runs/search/earlier-runs")
        assert all(team in ui.read("spend") for team in ("payments", "search", "research"))
        assert (
            "bug-backlog" in ui.read("batches")
            and "Down" in ui.read("ladders")
            and "booked" in ui.read("quotas")
        )
    assert not list(tmp_path.iterdir())
