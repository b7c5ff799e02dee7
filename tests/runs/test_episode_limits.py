"""No episode is forgotten, and no round is counted or given back twice."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from boundedrun.agent import episode
from boundedrun.api.run import BoundedRun
from boundedrun.api.start import MAX_EPISODES, Start
from boundedrun.core.run import checkpoints


def outcomes(run, names):
    def call(number, name):
        return run.chat(gateway=number % 2, headers=episode(name)).headers.get(
            "x-boundedrun-reason", "served"
        )

    with ThreadPoolExecutor(2) as pool:
        return set(pool.map(call, range(len(names)), names))


@pytest.mark.slow
def test_episodes_taken_in_turn_keep_their_limit_and_all_stay_unfinished(lab):
    lab.ladder(worker=["big"])
    run, names = lab.idle(roundsPerEpisode=1), [f"task-{number}" for number in range(129)]

    assert outcomes(run, names) == {"served"}
    assert outcomes(run, names) == {"EpisodeExhausted"}

    assert sorted(run.request("GET", "/run").json()["checkpoint"]["unfinishedEpisodes"]) == sorted(names)
    assert lab.sim.bill().calls == 129


def test_past_the_limit_a_new_episode_is_refused_until_a_checkpoint_finishes_one(lab):
    lab.ladder(worker=["big"])
    run = lab.idle(roundsPerEpisode=2)
    used = [{"name": f"task-{number}", "rounds": 1} for number in range(MAX_EPISODES - 1)]
    lab.cluster.patch(
        "runs", lab.namespace, run.name, {"status": {"start": {"episodes": used}}}, subresource="status"
    )
    assert run.chat(headers=episode("last")).status_code == 200

    refusal = run.chat(headers=episode("one-too-many"))

    assert refusal.headers["x-boundedrun-reason"] == "TooManyEpisodes" and "1,000 episodes" in refusal.text
    assert [run.chat(headers=episode("task-0")).status_code for _ in range(2)] == [200, 429]
    run.checkpoint(done=["task-1"]).raise_for_status()
    assert run.chat(headers=episode("one-too-many")).status_code == 200


def test_a_write_that_is_repeated_after_other_calls_counts_once():
    spec = {"budget": {"tokens": 1, "costUSD": 1, "wallTime": "1s", "attempts": 1}, "template": {}}
    run = BoundedRun.model_validate({"metadata": {"name": "run"}, "spec": spec})
    start = Start(number=1, job="job", created_at=0)
    for call in ("first", "failed", "first"):
        checkpoints.count_round(run, start, "fix", call, 0)
    assert start.episodes[0].rounds == 2

    checkpoints.return_round(start, "fix", "failed")
    checkpoints.count_round(run, start, "fix", "second", 0)
    checkpoints.return_round(start, "fix", "failed")

    assert start.episodes[0].rounds == 2
