"""What a tenant sees of their quota, and how it answers `extend`."""

import re

import pytest

from support.users import READ, kubeconfig_of, rule

pytestmark = pytest.mark.slow


def test_a_tenant_sees_the_quota_and_only_the_models_that_they_may_use(cli, lab, tmp_path):
    lab.sim.model("big", input_usd_per_million=0, output_usd_per_million=5000, output_tokens=400)
    lab.ladder(worker=["big"])
    lab.ladder(
        name=f"{lab.ladder_name}-closed",
        worker=["small"],
        spec={"namespaceSelector": {"matchLabels": {"a": "b"}}},
    )
    tenant = kubeconfig_of(lab.cluster, lab.namespace, "tenant", tmp_path, rule(READ, "budgetquotas"))
    assert "has no BudgetQuota" in cli("quota", "--kubeconfig", tenant).stderr
    lab.quota(costUSD={"perDay": 10}, maxRun={"costUSD": 9, "wallTime": "1h"}, maxRunning=2)
    lab.external(costUSD=9).chat(max_tokens=400).raise_for_status()
    lab.quota_status(lambda status: status["today"]["spentUSD"] == 2)

    shown = cli("quota", "--kubeconfig", tenant).stdout

    assert re.search(r"today +\$2.00 +\$7.00 +\$1.00 +\$10.00", shown), shown
    assert re.search(r"running +1 of 2", shown) and "$9.00 and 1h" in shown
    assert re.search(rf"{lab.ladder_name} +worker +sim/big +\$0 in, \$5000 out", shown)
    assert "closed" not in shown and lab.sim.url not in shown


def test_extending_a_queued_run_keeps_it_queued_even_if_that_is_refused(cli, refused, lab):
    lab.ladder(worker=["big"])
    lab.quota(maxRun={"costUSD": 5, "wallTime": "1h"}, maxRunning=1)
    first, run = lab.external("first", costUSD=1), lab.submit("run", costUSD=1)
    run.wait(reason="Queued")

    assert "is queued" in cli("extend", "run", "--cost", 1).stderr
    assert "more than the $5.00" in refused("extend", "run", "--cost", 9)
    assert "more than the 1h" in refused("extend", "first", "--time", "2h")

    assert run.wait(reason="Queued") and run.get()["spec"]["budget"]["costUSD"] == 2
    assert first.get()["spec"]["budget"]["wallTime"] == "10m"
