"""Throwaway PostgreSQL and Redis servers on loopback.

`python -m tests.support.cluster COMMAND...` runs a command with DATABASE_URL and REDIS_URL pointing at them.
"""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
import redis

from tests.support.processes import running, unwind_on_signals
from tests.support.server import free_port


@dataclass(frozen=True)
class Cluster:
    variables: dict[str, str]
    pids: list[int]


def find_program(name):
    # Debian keeps PostgreSQL's server programs off PATH.
    folders = [*os.get_exec_path(), *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))]
    return shutil.which(name, path=os.pathsep.join(folders)) or sys.exit(
        f"{name} was not found. Install PostgreSQL and Redis (on Debian: apt-get install postgresql redis-server)."
    )


def _connects(connect):
    try:
        connect()
    except (psycopg.OperationalError, redis.ConnectionError):
        return False
    return True


@contextmanager
def _postgres():
    port, password = free_port(), secrets.token_hex(16)
    url = f"postgres://retinue:{password}@127.0.0.1:{port}/postgres"
    with tempfile.TemporaryDirectory(prefix="retinue-postgres-") as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        Path(folder, "password").write_text(password)
        Path(folder, "password").chmod(0o644)  # the folder keeps it private
        create = [find_program("initdb"), "--pgdata=data", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"]
        create += ["--username=retinue", "--pwfile=password", "--auth=scram-sha-256"]
        subprocess.run(create, check=True, stdout=subprocess.DEVNULL, **options)
        serve = [find_program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-N", 500]
        # SIGTERM would wait for every client to leave.
        with running(
            serve, lambda: _connects(lambda: psycopg.connect(url).close()), signal.SIGINT, **options
        ) as server:
            yield url, server.pid


@contextmanager
def throwaway_redis():
    port = free_port()
    url = f"redis://127.0.0.1:{port}/0"
    with tempfile.TemporaryDirectory(prefix="retinue-redis-") as folder, redis.Redis.from_url(url) as client:
        serve = [find_program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
        with running(serve, lambda: _connects(client.ping), cwd=folder) as server:
            yield url, server.pid


@contextmanager
def throwaway_cluster():
    with _postgres() as (database_url, postgres_pid), throwaway_redis() as (redis_url, redis_pid):
        yield Cluster({"DATABASE_URL": database_url, "REDIS_URL": redis_url}, [postgres_pid, redis_pid])


if __name__ == "__main__":
    unwind_on_signals()
    with throwaway_cluster() as cluster:
        status = subprocess.call(sys.argv[1:], env=os.environ | cluster.variables)
    sys.exit(status)
