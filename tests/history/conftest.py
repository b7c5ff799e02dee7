"""A cluster with the history service, and both kinds of database."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest
from click.testing import CliRunner

from boundedrun.cli import main
from boundedrun.history.store import database
from support.cluster import Cluster


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("history"), gateways=2, history=True) as started:
        yield started


@pytest.fixture
def cli(lab):
    """The command line, in the lab's namespace. `user` is another kubeconfig than the administrator's."""

    def call(*args, code=0, user=None, namespace=None):
        place = ["--kubeconfig", user or lab.cluster.kubeconfig, "-n", namespace or lab.namespace]
        result = CliRunner().invoke(main, [*map(str, (*args, *place))], catch_exceptions=False)
        assert code in (None, result.exit_code), result.output
        return result

    return call


@pytest.fixture(scope="session")
def postgres():
    """A real server, on a socket in a folder of its own. tests/history/install.sh installs it."""
    found = shutil.which("initdb") or next(
        iter(sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))), None
    )
    assert found, "PostgreSQL is not installed: run tests/history/install.sh"
    programs, user = Path(found).resolve().parent, "nobody" if os.geteuid() == 0 else None  # it refuses root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *args):
            command = [programs / program, "--pgdata", f"{folder}/data", *args]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=tests", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        run("pg_ctl", "start", "--log", f"{folder}/log", "-o", f"-k {folder} -h '' -F")
        try:
            yield folder
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture
def postgres_url(postgres):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(host=postgres, user="tests", dbname="postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"postgresql://tests@/{name}?host={postgres}"


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.tools)])
def engine(request, tmp_path):
    is_sqlite = request.param == "sqlite"
    made = database.connect(
        f"sqlite:///{tmp_path}/h.db" if is_sqlite else request.getfixturevalue("postgres_url")
    )
    with made.begin() as connection:
        database.migrate(connection)
    yield made
    made.dispose()
