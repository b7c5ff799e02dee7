"""Every shipped query finds what it should in a real Prometheus that scrapes the embedded cluster."""

import math
import re
import socket
import subprocess
from contextlib import ExitStack

import httpx
import pytest
import yaml

from boundedrun.dev.simulator import Fault
from monitoring.shipped import ALERTS, DASHBOARD, RULES
from support.batches import Batch, named
from support.cluster import eventually
from support.lab import SYSTEM, sh
from support.paths import tool

pytestmark = pytest.mark.tools


@pytest.fixture(scope="module")
def query(cluster, tmp_path_factory):
    """As under the ServiceMonitor, the targets have a `namespace` of their own."""
    folder = tmp_path_factory.mktemp("prometheus")
    targets = [process.url.removeprefix("http://") for process in (cluster.operator, *cluster.gateways)]
    static = {"targets": targets, "labels": {"namespace": SYSTEM}}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "500ms"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [{"job_name": "any", "honor_labels": True, "static_configs": [static]}],
    }
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [tool("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]

    def ask(expression):
        answer = web.get("/api/v1/query", params={"query": expression})
        assert answer.is_success, answer.text
        return [(each["metric"], float(each["value"][1])) for each in answer.json()["data"]["result"]]

    with (
        subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=folder) as server,
        httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=30) as web,
    ):
        try:
            eventually(lambda: ask("count(up == 1) == 3"))
            yield ask
        finally:
            server.kill()


def raised(query, *selectors):
    """The alerts whose condition holds. promtool's tests see to how long each must."""
    return {labels["alertname"] for each in selectors for labels, _ in query(f"ALERTS{{{each}}}")}


@pytest.fixture
def troubled(lab):
    """A run on a lower rung that omits its usage once and then overruns, beside two runs that have ended."""
    lab.sim.model("dead", fault=Fault(status=500))
    lab.sim.model("small", fault=Fault("no_usage", times=1))
    lab.ladder(worker=["dead", "small"], other=["dead"])
    lab.sim.model("small", preamble_tokens=5000)
    lab.quota()
    lab.run(sh("exit 1"), "spent", roles=[], tokens=0, attempts=1)
    lab.run(sh("exit 0"), "silent")
    return lab.idle()


def test_each_alert_about_runs_and_ladders_is_raised_and_an_extension_clears_one(lab, troubled, query):
    ours = f'namespace="{lab.namespace}"', f'ladder="{lab.ladder_name}"'
    troubled.patch(budget={"calls": 5})
    troubled.wait()

    for _ in range(4):
        troubled.chat().raise_for_status()
    Batch.make(lab, named("only"), ["false"]).wait(phase="Exhausted")
    lab.quota(costUSD={"perDay": 0.001})

    expected = {rule["alert"] for rule in RULES if not rule["alert"].endswith("Down")}
    assert eventually(lambda: raised(query, *ours) == expected)
    assert raised(query, f'name="spent", alertstate="firing", {ours[0]}') == {"BoundedRunExhausted"}
    lab.cluster.delete("quotas", lab.namespace, "quota")
    lab.cluster.apply(lab.manifest(sh("exit 0"), "spent", roles=[], tokens=0), namespace=lab.namespace)
    assert eventually(lambda: "BoundedRunExhausted" not in raised(query, *ours))


def test_every_panel_has_data(lab, troubled, query):
    empty = {target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])}

    def has_data(expression):
        expression = re.sub(r"\$__\w+", "1m", expression.removesuffix(" or vector(0)"))
        found = query(expression.replace("$namespace", lab.namespace))
        return found and not all(math.isnan(value) for _, value in found)

    def all_have_had_data():
        troubled.chat().raise_for_status()
        troubled.chat(model="no-such-role")
        empty.difference_update([expression for expression in empty if has_data(expression)])
        assert not empty
        return True

    assert len(empty) > 20 and eventually(all_have_had_data)


def test_processes_that_stop_answering_raise_the_down_alerts_and_resolve_nothing(lab, query):
    down, exhausted = 'alertname=~".*Down"', f'namespace="{lab.namespace}", alertstate="firing"'
    lab.run(sh("exit 1"), roles=[], tokens=0, attempts=1)
    eventually(lambda: raised(query, exhausted) and not raised(query, down))

    with ExitStack() as pauses:
        for process in (lab.cluster.operator, *lab.cluster.gateways):
            pauses.enter_context(lab.cluster.paused(process))

        assert eventually(lambda: raised(query, down) == {"BoundedRunOperatorDown", "BoundedRunGatewayDown"})
        assert raised(query, exhausted) == {"BoundedRunExhausted"}

    assert eventually(lambda: not raised(query, down))
