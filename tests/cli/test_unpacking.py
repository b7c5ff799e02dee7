"""Whatever an agent puts in its workspace, `cp` writes nothing outside DEST."""

import io
import os
import random
import tarfile
from contextlib import suppress
from pathlib import Path, PurePosixPath

import pytest

from boundedrun.cli.errors import Failure
from boundedrun.cli.workspace.unpack import unpack

FILE, FOLDER, LINK, HARD = tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE


def archive(*entries):
    """Each entry is a name, a type, and a content or a link's target."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as out:
        for name, kind, text in entries:
            info = tarfile.TarInfo(name)
            info.type, info.mode = kind, 0o6777
            info.size, info.linkname = (len(text), "") if kind == FILE else (0, text)
            out.addfile(info, io.BytesIO(text.encode()) if kind == FILE else None)
    return io.BytesIO(data.getvalue())


@pytest.fixture
def dest(tmp_path):
    """A folder beside a file that must stay as it is."""
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "dest").mkdir()
    yield tmp_path / "dest"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dest", "mine"]
    assert (tmp_path / "mine").read_text() == "mine"
    assert (tmp_path / "mine").stat().st_nlink == 1


def test_files_folders_and_links_that_stay_inside_are_copied(dest):
    entries = [("a/b", FILE, "text"), ("a/c", HARD, "a/b"), ("d", FOLDER, ""), ("d/e", LINK, "../a/b")]

    copied = unpack(archive(*entries), PurePosixPath(), dest)

    assert [(dest / name).read_text() for name in ("a/b", "a/c", "d/e")] == ["text"] * 3
    assert (copied.files, copied.size, copied.skipped) == (2, 8, [])
    assert not (dest / "a/b").stat().st_mode & 0o6022


@pytest.mark.parametrize("target", ["../mine", "/", "here/../mine", "a/../../mine"])
def test_a_link_that_could_lead_out_is_left_out(dest, target):
    copied = unpack(archive(("here", LINK, "."), ("out", LINK, target)), PurePosixPath(), dest)

    assert not (dest / "out").is_symlink() and len(copied.skipped) == 1


@pytest.mark.parametrize(
    "entry",
    [("../mine", FILE, "x"), ("out/../../mine", FILE, "x"), ("other", FILE, "x"), ("out/a", HARD, "../mine")],
)
def test_an_entry_outside_what_was_asked_for_stops_the_copy(dest, entry):
    with pytest.raises(Failure, match="outside what was asked for"):
        unpack(archive(entry), PurePosixPath("out"), dest / "out")

    assert not (dest / "other").exists()


def test_links_that_were_in_dest_already_are_not_written_through(dest):
    (dest / "file").symlink_to("../mine")
    (dest / "folder").symlink_to("..")

    unpack(archive(("file", FILE, "theirs")), PurePosixPath(), dest)
    with pytest.raises(Failure, match="is a link"):
        unpack(archive(("folder/mine", FILE, "theirs")), PurePosixPath(), dest)

    assert (dest / "file").read_text() == "theirs"


def test_random_archives_write_nothing_outside_and_leave_no_link_that_leads_out(dest):
    chance = random.Random(1)

    def name(words):
        return "/".join(chance.choices(words, k=chance.randint(1, 3)))

    links = 0
    for number in range(300):
        target = dest / str(number)
        target.mkdir()
        kinds = chance.choices([FILE, FOLDER, LINK, LINK, HARD, tarfile.FIFOTYPE], k=6)
        entries = [(name(["a", "b", "."]), kind, name(["a", "b", ".", "..", "mine"])) for kind in kinds]
        with suppress(Failure, OSError):
            unpack(archive(*entries), PurePosixPath(), target)
        for parent, folders, files in os.walk(target):
            for path in (Path(parent, each) for each in folders + files):
                assert Path(os.path.realpath(path)).is_relative_to(target), entries
                links += path.is_symlink()
    assert links > 50 and all(path.name.isdecimal() for path in dest.iterdir())
