"""The examples' manifests, as they ship."""

import yaml

from support.paths import ROOT

EXAMPLES = ROOT / "examples"


def load(name, file="run.yaml"):
    return yaml.safe_load((EXAMPLES / name / file).read_text())


def start(lab, name, *, env=None, **budget):
    return apply(lab, load(name), env=env, **budget)


def apply(lab, body, *, env=None, **budget):
    """Applies an example's run on the lab's ladder, with these limits and variables on top of its own."""
    spec = body["spec"]
    spec["ladder"] = lab.ladder_name
    spec["budget"] |= budget
    spec.setdefault("pause", "0s")  # As in `Lab.manifest`: a test of the pause asks for one.
    # A call to any other host ends at the simulator, as a CONNECT.
    env = {"HTTPS_PROXY": lab.sim.url, "NO_PROXY": "127.0.0.1,.svc,.cluster.local"} | (env or {})
    variables = spec["template"]["spec"]["containers"][0].setdefault("env", [])
    variables += [{"name": key, "value": value} for key, value in env.items()]
    return lab.apply(body)


def finish(run, phase="Succeeded", timeout=120):
    """The status, once the latest start has ended. Any other phase fails with the agent's output."""
    status = run.ended(timeout=timeout)
    assert status["phase"] == phase, f"{status['message']}\n{run.logs()}"
    return status


def workspace(run):
    [claim] = run.cluster.list("claims", run.namespace)
    return run.cluster.dir / "volumes" / run.namespace / claim["metadata"]["uid"]
