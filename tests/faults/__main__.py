"""The long fault run: `PYTHONPATH=tests python -m faults`. See docs/reference/fault-run.md."""

import argparse
import json
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from faults import report, trial


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=1, help="fixes the runs and the faults")
    parser.add_argument("--runs", type=int, default=200, help="how many runs")
    parser.add_argument("--faults", type=int, default=120, help="how many faults")
    parser.add_argument("--gap", type=float, default=3, help="seconds between faults")
    parser.add_argument("--longest-pause", type=float, default=22, help="in seconds; a Lease lasts 15")
    root, began = Path(tempfile.mkdtemp(prefix="fault-run-")), time.monotonic()
    options = vars(parser.parse_args())
    print(f"Logs, diaries and statuses go to {root}", file=sys.stderr)

    held = trial.hold(root, **options)
    evidence, landed = held.evidence, held.landed

    (root / "runs.json").write_text(json.dumps([seen.run for seen in evidence], indent=1))
    (root / "groups.json").write_text(
        json.dumps([[seen.top, *seen.members] for seen in held.groups], indent=1)
    )
    (root / "faults.json").write_text(json.dumps(landed))
    (root / "charges.json").write_text(
        json.dumps({seen.order.name: seen.charges for seen in evidence}, default=asdict)
    )
    found = held.violations()
    print(report.results(evidence, held.groups, landed, found, seconds=time.monotonic() - began))
    for check, findings in found.items():
        for finding in findings:
            print(f"{check}: {finding}", file=sys.stderr)
    raise SystemExit(any(found.values()))


main()
