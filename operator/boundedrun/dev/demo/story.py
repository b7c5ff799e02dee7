"""Each step runs the kubectl command that it shows, and prints what that printed."""

import shlex
from pathlib import Path
from string import Template

import click
import yaml

from boundedrun.api import units
from boundedrun.api.run import Handoff
from boundedrun.dev import embedded
from boundedrun.dev.demo.agent import CHAPTERS
from boundedrun.dev.handle import DevCluster
from boundedrun.dev.simulator import Fault, Simulator, Turn

_LADDER = Template("""\
apiVersion: v1
kind: Secret
metadata: {name: simulated, namespace: boundedrun-system}
stringData: {api-key: $key}
---
apiVersion: boundedrun.dev/v1alpha1
kind: FleetLadder
metadata: {name: default}
spec:
  providers:
    - name: simulated
      type: compatible
      baseURL: $url/v1
      apiKeySecretRef: {name: simulated, key: api-key}
  roles:
    worker:
      - {provider: simulated, model: big, price: {inputUSDPerMillion: 3, outputUSDPerMillion: 15}}
      - {provider: simulated, model: small, price: {inputUSDPerMillion: 1, outputUSDPerMillion: 5}}
""")
_RUN = """\
apiVersion: boundedrun.dev/v1alpha1
kind: BoundedRun
metadata: {name: book}
spec:
  goal: Summarise the eight chapters
  budget: {tokens: 1k, costUSD: 0.05, wallTime: 2m, attempts: 2}
  template:
    spec:
      containers: [{name: agent, image: agent, command: [python, -m, boundedrun.dev.demo.agent]}]
"""
_SUMMARY = "It happens. " * 50
_WAIT = "--timeout=90s"
_LOGS = "logs -l boundedrun.dev/run=book --tail=-1"


def tell(folder: Path) -> None:
    _step("Starting a real Kubernetes API server, the operator, a gateway and a simulated provider.")
    options = embedded.Options(dir=folder / "cluster", working_dir=folder, fsync=False, history=False)
    with Simulator() as provider, embedded.running(options) as cluster:
        big = provider.model("big", input_usd_per_million=3, output_usd_per_million=15)
        provider.model("small", input_usd_per_million=1, output_usd_per_million=5, reply=lambda _: _SUMMARY)

        def fail_from_third_chapter(turn: Turn) -> str:
            if CHAPTERS[2] in turn.user_text:
                big.fault = Fault(status=503)
            return _SUMMARY

        big.reply = fail_from_third_chapter
        (folder / "ladder.yaml").write_text(_LADDER.substitute(key=provider.key, url=provider.url))
        (folder / "run.yaml").write_text(_RUN)
        _play(cluster, folder, provider)


def _play(cluster: DevCluster, folder: Path, provider: Simulator) -> None:
    def kubectl(line: str) -> None:
        words = [str(folder / word) if word.endswith(".yaml") else word for word in shlex.split(line)]
        _show(f"kubectl {line}", cluster.run_kubectl(*words))

    _step("1. A ladder turns the role `worker` into a live model: big, else small.")
    kubectl("apply -f ladder.yaml")
    kubectl(f"wait fleetladder default --for=condition=Ready {_WAIT}")
    kubectl("get fleetladders")

    _step("2. A plain script, with no checkpoint code and no retries, gets too small a budget.")
    _show("cat run.yaml", _RUN)
    kubectl("apply -f run.yaml")
    kubectl(f"wait boundedrun book --for=condition=Paused {_WAIT}")

    _step("3. The simulated provider fails `big` midway, then the tokens run out. Both are loud.")
    kubectl("get boundedruns")
    kubectl("events --for boundedrun/book --types=Warning")
    kubectl(_LOGS)

    _step("4. The script is not ended: its call waits. The handoff says for how long, and how to go on.")
    stored = cluster.run_kubectl("get", "boundedrun", "book", "-o=jsonpath={.status.handoff}")
    handoff = Handoff.model_validate_json(stored)
    shown = yaml.safe_dump(handoff.to_json(), sort_keys=False, width=200)
    _show("kubectl get boundedrun book -o jsonpath={.status.handoff}  # shown as YAML", shown)

    _step("5. Raising the limit sends that very call. The same process finishes, and repeats nothing.")
    kubectl(handoff.next.removeprefix("kubectl "))
    kubectl(f"wait boundedrun book --for=condition=Succeeded {_WAIT}")
    kubectl(_LOGS)
    kubectl("get boundedruns")

    bill = provider.bill()
    _step("6. The ledger, and the simulated provider's own bill.")
    kubectl("get boundedrun book -o jsonpath={.status.spent}")
    click.echo(f"billed: {bill.calls} calls, {bill.total_tokens} tokens, {units.show_usd(bill.pico_usd)}")


def _step(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _show(command: str, output: str) -> None:
    click.secho(f"$ {command}", fg="cyan")
    click.echo(output.rstrip())
