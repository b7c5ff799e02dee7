"""Copies the SQLite database of a running history service to stdout, or replaces it from stdin.

python -m boundedrun.history.backup > history.db
python -m boundedrun.history.backup --restore < history.db
"""

import argparse
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

_SQLITE = "sqlite:///"


def save(database: Path, to: BinaryIO) -> None:
    with TemporaryDirectory(dir=database.parent) as folder, closing(sqlite3.connect(database)) as live:
        copy = Path(folder) / "backup.db"
        live.execute("VACUUM INTO ?", [str(copy)])  # one consistent moment, while records go on arriving
        with copy.open("rb") as file:
            shutil.copyfileobj(file, to)


def restore(database: Path, source: BinaryIO) -> None:
    with TemporaryDirectory(dir=database.parent) as folder:
        copy = Path(folder) / "backup.db"
        with copy.open("wb") as file:
            shutil.copyfileobj(source, file)
        with closing(sqlite3.connect(copy)) as saved, closing(sqlite3.connect(database)) as live:
            saved.execute("SELECT version_num FROM alembic_version")
            if saved.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("the backup is damaged")
            saved.backup(live)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--restore", action="store_true", help="replace the database with the one on stdin")
    is_restore, url = parser.parse_args().restore, os.environ.get("BOUNDEDRUN_HISTORY_DATABASE", "")
    if not url.startswith(_SQLITE):
        sys.exit("BOUNDEDRUN_HISTORY_DATABASE names no SQLite file. For PostgreSQL, use pg_dump.")
    database = Path(url.removeprefix(_SQLITE))
    try:
        if is_restore:
            restore(database, sys.stdin.buffer)
        else:
            save(database, sys.stdout.buffer)
    except (sqlite3.Error, OSError) as error:
        sys.exit(f"Nothing was {'restored' if is_restore else 'saved'}: {error}")


if __name__ == "__main__":
    main()
