"""What an agent may put in status: checkpoints, acknowledgements and rounds of an episode."""

from dataclasses import dataclass

from boundedrun.api import units
from boundedrun.api.run import BoundedRun, Checkpoint, Evidence
from boundedrun.api.run_spec import InboxItem
from boundedrun.api.start import MAX_EPISODES, MAX_RECENT_ROUNDS, Episode, Start
from boundedrun.core.run.journal import add_evidence


@dataclass(frozen=True)
class Stale(Exception):
    """`If-Match` named another sequence than the stored one."""

    sequence: int


class TooManyEpisodes(Exception):
    """The run has `MAX_EPISODES` episodes that are not done."""


def save(
    run: BoundedRun, start: Start, new: Checkpoint, ack: list[str], expected: int | None, now: float
) -> int:
    """Stores `new`, unless it repeats the last one, and gives its sequence."""
    status = run.status
    old = status.checkpoint or Checkpoint()
    is_retry = (old.digest, old.start) == (new.digest, start.number)
    if expected not in (None, old.sequence, old.sequence - is_retry):
        raise Stale(old.sequence)
    sequence = old.sequence if is_retry else old.sequence + 1
    if not is_retry:
        unfinished = [name for name in old.unfinished_episodes if name not in new.done]
        stamp = {"sequence": sequence, "start": start.number, "at": now, "unfinished_episodes": unfinished}
        status.checkpoint = new.model_copy(update=stamp)
        counts = f"{len(new.done)} done, {len(new.remaining)} remaining"
        add_evidence(status, Evidence(at=now, text=f"checkpoint {sequence} at step {new.step}: {counts}"))
    acknowledge(run, ack)
    must_stop = run.spec.suspend or start.hit or start.cancelled_at or start.evicted_at
    if must_stop and start.stop_heard_at is None:
        start.stop_heard_at = now
    return sequence


def acknowledge(run: BoundedRun, ids: list[str]) -> None:
    """Only items in the inbox count, so the list stays bounded and nothing is acknowledged in advance."""
    finished = {*run.status.acknowledged, *ids}
    run.status.acknowledged = [item.id for item in run.spec.inbox if item.id in finished]


def open_items(run: BoundedRun) -> list[InboxItem]:
    return [item for item in run.spec.inbox if item.id not in run.status.acknowledged]


def count_round(run: BoundedRun, start: Start, name: str, call_id: str, now: float) -> bool:
    """Counts a call as a round, once. Past the ceiling it is refused, and the episode is unfinished."""
    status, ceiling = run.status, run.spec.rounds_per_episode
    if call_id in start.recent_rounds:
        return True
    episode = _episode(start, name) or _begin_episode(run, start, name)
    status.safeguards.episodes = True
    if episode.rounds < ceiling:
        episode.rounds += 1
        start.recent_rounds = [*start.recent_rounds, call_id][-MAX_RECENT_ROUNDS:]
        return True
    status.checkpoint = checkpoint = status.checkpoint or Checkpoint()
    if name not in checkpoint.unfinished_episodes:
        checkpoint.unfinished_episodes.append(name)
        text = f"episode {name} is unfinished after {units.count(ceiling, 'round')}"
        add_evidence(status, Evidence(at=now, text=text, reason="EpisodeUnfinished"))
    return False


def return_round(start: Start, name: str, call_id: str) -> None:
    """Gives back the round of a call that no model answered. This is safe to repeat."""
    if call_id in start.recent_rounds and (episode := _episode(start, name)):
        start.recent_rounds.remove(call_id)
        episode.rounds = max(episode.rounds - 1, 0)


def _begin_episode(run: BoundedRun, start: Start, name: str) -> Episode:
    """Only finished episodes are dropped to make room, since a forgotten one would get its rounds again."""
    checkpoint = run.status.checkpoint or Checkpoint()

    def is_full() -> bool:
        names = {name, *checkpoint.unfinished_episodes, *(episode.name for episode in start.episodes)}
        return len(names) > MAX_EPISODES

    if is_full():
        done = set(checkpoint.done)
        start.episodes = [episode for episode in start.episodes if episode.name not in done]
    if is_full():
        raise TooManyEpisodes
    start.episodes.append(episode := Episode(name=name))
    return episode


def _episode(start: Start, name: str) -> Episode | None:
    return next((episode for episode in start.episodes if episode.name == name), None)
