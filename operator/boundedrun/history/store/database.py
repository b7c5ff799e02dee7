"""Opens the database, brings its tables up to date, and keeps its work off the event loop."""

import asyncio
import math
import shutil
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import orjson
from alembic import command
from alembic.config import Config
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event
from sqlalchemy.dialects import postgresql, sqlite

T = TypeVar("T")

_READERS = 4


def connect(url: str) -> Engine:
    """Takes `sqlite:///PATH`, and the `postgresql://` or `postgres://` that libpq takes."""
    scheme = url.partition(":")[0]
    if scheme in ("postgres", "postgresql"):
        import psycopg

        return create_engine(
            "postgresql+psycopg://",
            # libpq reads the URL itself, with all its options. A lost server must not hold a thread for ever.
            creator=lambda: psycopg.connect(url, connect_timeout=5, tcp_user_timeout=30_000),
            pool_pre_ping=True,
            hide_parameters=True,  # an error's text would otherwise quote prompts
        ).execution_options(isolation_level="REPEATABLE READ")
    if not url.startswith("sqlite:///"):  # the URL itself is not named, since it may hold a password
        raise ValueError("the history's database must be a URL that begins postgresql:// or sqlite:///")
    file = URL.create("sqlite", database=url.removeprefix("sqlite:///"))  # a path may hold a `?` or a `%`
    engine = create_engine(file, hide_parameters=True, connect_args={"timeout": 30})

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.isolation_level = None  # Python would begin no transaction for a migration or a read.
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA journal_size_limit = 67108864")
        connection.execute("PRAGMA cache_size = -32768")
        connection.execute("PRAGMA temp_store = MEMORY")
        connection.execute("PRAGMA secure_delete = ON")

    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    return engine


def migrate(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(config, "head")


def upsert(connection: Connection, table: Table, rows: list[dict[str, Any]], *, add: bool = False) -> None:
    """Where a row with the same key exists, its other columns are replaced, or with `add` raised."""
    if not rows:
        return
    insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)
    others = [column for column in table.columns if not column.primary_key]
    new = {c.name: c + insert.excluded[c.name] if add else insert.excluded[c.name] for c in others}
    connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=new), rows)


def is_nearly_full(connection: Connection) -> bool:
    """Whether SQLite has under a tenth of its volume left, and under a gibibyte. PostgreSQL does not say."""
    if connection.dialect.name != "sqlite":
        return False
    disk = shutil.disk_usage(str(connection.engine.url.database))
    reusable = connection.exec_driver_sql("SELECT * FROM pragma_freelist_count, pragma_page_size").one()
    return bool(disk.free + math.prod(reusable) < min(disk.total // 10, 2**30))


def packed(value: object) -> bytes:
    return zlib.compress(orjson.dumps(value))


def unpacked(body: bytes) -> Any:
    return orjson.loads(zlib.decompress(body))


class Database:
    """Each piece of work is one transaction. There is one writer, so writes never conflict."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._writer = ThreadPoolExecutor(1, "history-writer")
        self._readers = ThreadPoolExecutor(_READERS, "history-reader")

    async def read(self, work: Callable[..., T], *args: Any) -> T:
        return await asyncio.wrap_future(self._readers.submit(self._transact, work, args))

    async def write(self, work: Callable[..., T], *args: Any) -> T:
        return await asyncio.wrap_future(self._writer.submit(self._transact, work, args))

    def close(self) -> None:
        for threads in (self._readers, self._writer):
            threads.shutdown(cancel_futures=True)
        self._engine.dispose()

    def _transact(self, work: Callable[..., T], args: tuple[Any, ...]) -> T:
        with self._engine.begin() as connection:
            return work(connection, *args)
