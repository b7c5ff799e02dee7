"""The command line. To add a verb, write `commands/VERB.py` with a `command`, and list it in VERBS."""

import click

from boundedrun.cli.group import Verbs

VERBS = {
    "Runs": {
        "run": "Run a command under a budget, and follow it.",
        "wrap": "Run a command in your own terminal, under a budget.",
        "batch": "Run a command for each task of a file, under one total.",
        "list": "List runs and batches with their spend.",
        "status": "Show a run's budget, checkpoint and starts.",
        "logs": "Print what the agent or its exit check wrote.",
        "wait": "Wait for a run to end; the exit code says how.",
        "handoff": "Print what is done and what is left, as Markdown.",
        "results": "Print each item's outcome, cost and result.",
        "cp": "Copy files out of a run's workspace.",
        "provenance": "Show which models did the work, and what each cost.",
    },
    "History": {
        "calls": "List each call and refusal of a run, with its cost.",
        "transcript": "Print the prompts and answers that a run has kept.",
        "report": "Add up spend by namespace, model, day or label.",
    },
    "Steering": {
        "extend": "Add to a run's budget.",
        "stop": "Stop a run at its next checkpoint.",
        "resume": "Continue a stopped or exhausted run.",
        "send": "Give a running agent new work.",
        "delete": "Delete runs or batches, with their pods and workspaces.",
        "ack": "Clear an exhausted run's alert, and keep the run.",
    },
    "Models": {
        "ladder": "Inspect, probe and import ladders of models.",
        "quota": "Show what the namespace may spend, and on which models.",
        "lint": "Find model names at call sites.",
    },
    "Tools": {
        "ui": "Open the console in a browser.",
        "validate": "Check manifests as the API server would, with no cluster.",
        "demo": "Watch a budget hold, with no cluster and no keys.",
        "dev": "Run an embedded cluster with the operator and gateway.",
        "completion": "Print the completion script for a shell.",
    },
}

main = Verbs(
    "boundedrun",
    f"{__name__}.commands",
    VERBS,
    help="Run any LLM agent on Kubernetes under a budget that it cannot exceed.",
    epilog="As in kubectl, -n, -A, -o, --context and --kubeconfig go before or after the verb. "
    "With --local, a verb acts on this machine's runs and needs no cluster.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
click.version_option(package_name="boundedrun", message="%(package)s %(version)s")(main)
