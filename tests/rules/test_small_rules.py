"""Units, liveness and the digests of protected paths."""

import pytest

from boundedrun import protect
from boundedrun.api import units
from boundedrun.core.liveness import Silence


def test_amounts_are_exact():
    assert [units.parse_tokens(text) for text in ("7", "1.001k", "8.2M")] == [7, 1001, 8_200_000]
    assert [units.to_pico(usd) for usd in (0.1, 2.5, 1e-7)] == [10**11, 25 * 10**11, 10**5]
    assert units.parse_duration("1d1h30m0.5s") == 91800.5


def test_a_spend_below_its_limit_never_reads_as_the_limit():
    assert [units.show_tokens(count) for count in (999, 999_999, 4_999_999)] == ["999", "999.99k", "4.99M"]


def test_silence_counts_only_while_the_observer_was_connected():
    silence = Silence()
    for now in (0, 3, 6):
        seen = silence.observe({"dead": "1", "alive": str(now), "no lease": None}, now)
    assert seen == {"dead": 6, "alive": 0, "no lease": 6}

    assert silence.observe({"dead": "1"}, 600) == {"dead": 0}


@pytest.mark.parametrize(
    ("edit", "is_tampering"),
    [
        (lambda root: (root / "tests/a.py").touch(), False),
        (lambda root: (root / "tests/__pycache__").mkdir(), False),
        (lambda root: (root / "src.py").write_text("fixed"), False),
        (lambda root: (root / "tests/a.py").write_text("pass"), True),
        (lambda root: (root / "tests/a.py").rename(root / "tests/b.py"), True),
        (lambda root: (root / "tests/conftest.py").touch(), True),
        (lambda root: (root / "tests/a.py").chmod(0o755), True),
        (lambda root: (root / "linked.py").write_text("pass"), True),
        (lambda root: (root / "pytest.ini").touch(), True),
    ],
)
def test_what_counts_as_a_change_to_a_protected_path(tmp_path, edit, is_tampering):
    (tmp_path / "tests").mkdir()
    for name in ("tests/a.py", "linked.py"):
        (tmp_path / name).write_text("assert False")
    (tmp_path / "tests/link.py").symlink_to("../linked.py")
    (tmp_path / "tests/loop").symlink_to(".")
    before = [protect.digest(tmp_path, path) for path in ("tests", "pytest.ini")]

    edit(tmp_path)

    assert ([protect.digest(tmp_path, path) for path in ("tests", "pytest.ini")] != before) == is_tampering
