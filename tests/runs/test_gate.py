"""No Job is made until the ladder can serve the run, and the ladder says why not."""

import itertools

import pytest

from boundedrun.dev.simulator import Fault
from support.cluster import eventually
from support.lab import agent, condition


def assert_held_back(run, reason, naming):
    status = run.wait(phase="Pending", reason=reason)
    admitted = condition(status, "Admitted")
    assert (admitted["status"], admitted["reason"]) == ("False", reason) and naming in admitted["message"]
    assert naming in run.event(reason)["message"]
    assert run.jobs() == []


def test_a_missing_ladder_role_secret_and_price_are_each_named_until_mended(lab):
    run = lab.run(agent("steps", 1))
    assert_held_back(run, "LadderNotFound", lab.ladder_name)

    lab.ladder(builder=["big"])
    assert_held_back(run, "RoleNotFound", '"worker"')

    late = lab.provider(apiKeySecretRef={"name": f"{lab.namespace}-late", "key": "key"})
    lab.ladder(providers=[late], worker=[lab.rung("big", price=None)], probed=False)
    assert_held_back(run, "SecretNotFound", f"{lab.namespace}-late")

    lab.secret(f"{lab.namespace}-late", key=lab.sim.key + "\n")
    assert_held_back(run, "PriceUnknown", '"big"')

    lab.ladder(providers=[late], worker=["big"])
    assert run.wait(phase="Succeeded")["spent"]["calls"] == 1


def test_with_every_rung_down_the_run_ends_naming_each(lab):
    lab.sim.model("big", fault=Fault(status=503))
    lab.sim.model("small", fault=Fault("out_of_credit"))
    ladder = lab.ladder(worker=["big", "small"])
    run = lab.run(agent("steps", 1), startTimeout="2s")

    status = run.wait(phase="Exhausted", reason="LadderExhausted")

    for text in (status["message"], status["handoff"]["blocker"], run.event("LadderExhausted")["message"]):
        assert "sim/big: Overloaded" in text and "sim/small: OutOfCredit" in text
    assert run.jobs() == [] and lab.sim.bill().calls == 0
    assert condition(ladder["status"], "Ready")["status"] == "False"

    lab.sim.model("small", fault=None)
    eventually(lambda: lab.rung_status("small")["up"])
    assert run.wait()["phase"] == "Exhausted"
    run.patch(resumes=1)
    assert run.wait(phase="Succeeded")["provenance"]["models"][0]["model"] == "small"


def test_a_run_starts_by_itself_when_a_rung_comes_back(lab):
    lab.sim.down()
    lab.ladder(worker=["big"])
    run = lab.run(agent("steps", 1))
    assert_held_back(run, "NoLiveRung", "Unreachable")

    lab.sim.up()

    assert run.wait(phase="Succeeded")["spent"]["attempts"] == 0


def test_a_probe_outranks_the_model_list(lab):
    lab.sim.model("listed", fault=Fault(status=404))
    lab.sim.model("unlisted", listed=False)

    status = lab.ladder(worker=["listed", "unlisted"])["status"]

    down, up = status["rungs"]
    assert (down["up"], down["reason"]) == (False, "ModelNotFound") and down["restingUntil"] > down[
        "probedAt"
    ]
    assert up["up"] and up["price"] == {"inputUSDPerMillion": 3, "outputUSDPerMillion": 15, "source": "Rung"}
    assert status["roles"] == [{"name": "worker", "serving": "sim/unlisted", "rung": 2}]
    samples = lab.cluster.metrics(lab.cluster.operator.url)
    assert [s.value for s in samples.named("boundedrun_rung_up", ladder=lab.ladder_name)] == [0, 1]
    assert samples.total("boundedrun_probe_cost_usd_total", model="unlisted") > 0


def test_a_steady_ladder_pays_for_one_probe_and_writes_nothing_more(lab):
    ladder = lab.ladder(builder=["big"], worker=["big"], spec={"probeInterval": "0.2s"})

    eventually(lambda: sum(request.path.endswith("/models") for request in lab.sim.requests) >= 2)

    assert lab.sim.probe_bill().calls == 1
    assert lab.cluster.get("ladders", None, lab.ladder_name)["status"] == ladder["status"]


def test_a_start_whose_last_call_found_no_rung_is_no_success(lab):
    lab.ladder(worker=["big"])
    run = lab.idle(startTimeout="2s")
    lab.ladder(other=["big"])
    assert eventually(lambda: run.chat().status_code == 503)

    run.exit(0)

    status = run.ended(phase="Exhausted")
    assert status["history"][0]["outcome"] in ("NoRung", "Stopped") and status["spent"]["attempts"] == 0


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"pod": {"nodeSelector": {"gpu": "none"}}, "queueTimeout": "2s"}, "Unschedulable"),
        ({"container": {"envFrom": [{"secretRef": {"name": "absent"}}]}}, "absent"),
        ({"container": {"comand": ["typo"]}}, "comand"),
        ({"container": {"env": "A=1"}}, "spec.template"),
    ],
)
def test_a_pod_that_cannot_start_ends_the_run_with_the_cause_and_stalls_no_other(lab, fields, cause):
    broken = lab.run(["true"], "broken", roles=[], tokens=0, startTimeout="2s", **fields)
    sound = lab.run(["true"], "sound", roles=[], tokens=0)

    status = broken.ended(phase="Exhausted", reason="StartFailed")

    assert cause in status["message"] and status["spent"]["attempts"] == 0
    assert eventually(lambda: broken.pods() == [])
    assert sound.wait(phase="Succeeded")


def test_rungs_that_stay_down_do_not_keep_a_lower_one_from_its_first_probe(lab):
    dead = [f"dead-{number}" for number in range(30)]
    for name in dead:
        lab.sim.model(name, fault=Fault(status=404, headers={"Retry-After": "0.1"}))

    assert lab.ladder(worker=[*dead, "alive"])["status"]["roles"][0]["serving"] == "sim/alive"
    probed = [request.model for request in lab.sim.requests if request.model]
    assert list(dict.fromkeys(probed)) == [name for name, _ in itertools.groupby(probed)][:31]
