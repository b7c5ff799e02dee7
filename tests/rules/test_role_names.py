"""Which role a name selects."""

import fnmatch
import random
from types import SimpleNamespace

import pytest

from boundedrun.api.ladder import LadderSpec
from boundedrun.fleet.role_names import RungNames, matches, role_for, usual_name


def test_patterns_match_as_a_shells_do():
    chance = random.Random(15)
    for _ in range(5000):
        pattern = "".join(chance.sample(["*", *chance.choices("ab*", k=5)], 6))[: chance.randint(1, 6)] + "*"
        pattern += "".join(chance.choices("ab", k=chance.randint(0, 2)))
        name = "".join(chance.choices("ab", k=chance.randint(0, 8)))
        assert matches(pattern, name) == fnmatch.fnmatchcase(name, pattern), (pattern, name)


def test_a_pattern_that_would_make_a_regular_expression_backtrack_for_ever_is_answered():
    assert not matches("*a" * 120 + "*b*", "a" * 256)


def test_only_the_star_is_special():
    assert matches("a.[1m]?*", "a.[1m]?x") and not matches("a.*", "ab")


@pytest.mark.parametrize(
    ("listed", "usual"),
    [
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5-20250929"),
        ("claude-sonnet-4-5@20250929", "claude-sonnet-4-5-20250929"),
        ("anthropic/claude-sonnet-4.5", "claude-sonnet-4-5"),
        ("openai/gpt-5.1", "gpt-5.1"),
        ("models/gemini-2.5-pro", "gemini-2.5-pro"),
        ("qwen3:8b", "qwen3:8b"),
    ],
)
def test_a_clouds_name_gives_the_makers(listed, usual):
    assert usual_name(listed) == usual


def test_two_snapshots_of_a_model_are_told_apart_by_their_dates():
    roles = {"old": "gpt-4o-2024-05-13", "new": "gpt-4o-2024-08-06"}
    ladder = LadderSpec.model_validate(
        {
            "providers": [{"name": "p", "type": "openai"}],
            "roles": {role: [{"provider": "p", "model": model}] for role, model in roles.items()},
        }
    )
    names = RungNames(ladder)

    assert names.only_role("openai/gpt-4o-2024-08-06", ["old", "new"]) == "new"
    assert names.only_role("gpt-4o", ["old", "new"]) is None
    assert names.only_role("gpt-4o", ["old"]) == "old"
    assert names.only_role("gpt-4o-mini", ["old"]) is None


def test_a_pattern_never_gives_the_graders_model_name_to_the_builder():
    roles = {"builder": "claude-opus-4-5", "grader": "gpt-5"}
    ladder = LadderSpec.model_validate(
        {
            "providers": [{"name": "p", "type": "openai"}],
            "roles": {role: [{"provider": "p", "model": model}] for role, model in roles.items()},
            "independentRoles": [["builder", "grader"]],
        }
    )
    run = SimpleNamespace(roles=list(roles), aliases={"*": "builder"}, agent=None)

    assert role_for("gpt-5", run, None, RungNames(ladder)) is None
    assert role_for("gpt-5-mini", run, None, RungNames(ladder)) == "builder"
