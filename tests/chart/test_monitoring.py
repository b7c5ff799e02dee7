"""The chart's monitoring objects carry the shipped files unchanged, and find the chart's own Services."""

import json
import subprocess

import pytest
import yaml

from monitoring.shipped import ALERTS, DASHBOARD, RULES
from support.paths import CHART, tool

pytestmark = pytest.mark.tools

PARTS = ("serviceMonitor", "prometheusRule", "dashboard")


def render(*settings):
    command = [tool("helm"), "template", "demo", CHART, "--namespace=ops", *(f"--set={s}" for s in settings)]
    return [each for each in yaml.safe_load_all(subprocess.check_output(command)) if each]


def monitoring(objects):
    kinds = ("ServiceMonitor", "PrometheusRule", "ConfigMap")
    return {each["kind"]: each for each in objects if each["kind"] in kinds}


@pytest.fixture(scope="module")
def objects():
    return render(
        *(f"monitoring.{part}.{s}" for part in PARTS for s in ("enabled=true", "labels.release=prom"))
    )


def test_nothing_needs_the_prometheus_operator_by_default():
    assert monitoring(render()) == {}


def test_each_alert_links_to_its_entry_in_the_runbook():
    url = "https://git.example.com/boundedrun/docs/tasks/runbook.md"
    settings = ("monitoring.prometheusRule.enabled=true", f"monitoring.prometheusRule.runbookURL={url}")

    groups = monitoring(render(*settings))["PrometheusRule"]["spec"]["groups"]

    links = [rule["annotations"]["runbook_url"] for group in groups for rule in group["rules"]]
    assert links == [f"{url}#{rule['alert'].lower()}" for rule in RULES]


def test_the_files_arrive_unchanged_with_the_labels_that_select_them(objects):
    found = monitoring(objects)

    assert found["PrometheusRule"]["spec"] == yaml.safe_load(ALERTS.read_text())
    assert json.loads(found["ConfigMap"]["data"]["boundedrun.json"]) == DASHBOARD
    assert found["ConfigMap"]["metadata"]["labels"]["grafana_dashboard"] == "1"
    for each in found.values():
        labels = each["metadata"]["labels"]
        assert (labels["release"], labels["app.kubernetes.io/name"]) == ("prom", "boundedrun")
        assert each["metadata"]["namespace"] == "ops"


def test_each_component_is_scraped_once_and_keeps_its_namespace_label(objects):
    spec = monitoring(objects)["ServiceMonitor"]["spec"]
    [endpoint] = spec["endpoints"]

    scraped = [
        each["metadata"]["labels"]["app.kubernetes.io/component"]
        for each in objects
        if each["kind"] == "Service"
        and spec["selector"]["matchLabels"].items() <= each["metadata"]["labels"].items()
        and endpoint["port"] in [port["name"] for port in each["spec"]["ports"]]
    ]

    assert sorted(scraped) == ["gateway", "history", "operator"] and endpoint["honorLabels"] is True
