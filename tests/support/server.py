"""Real `retinue serve` processes for tests: on SQLite, or on PostgreSQL and Redis when the suite runs on those."""

import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from tests.support.api import Api

ROOT = Path(__file__).parents[2]
CLUSTER = bool(os.environ.get("DATABASE_URL"))


def eventually(look, timeout=30):
    """Waits for `look` to give something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (seen := look()):
        assert time.monotonic() < deadline, f"still {seen!r} after {timeout} s"
        time.sleep(0.02)
    return seen


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Deployment:
    """One database and one set of keys, and the processes that share them."""

    def __init__(self, folder, **variables):
        self.folder = Path(folder)
        self.servers, self._others = [], []
        self.env = {**os.environ, "RETINUE_DATA_DIR": str(self.folder / "data"), **variables}
        self.env["DJANGO_SETTINGS_MODULE"] = "config.settings"
        self._token = None
        self._database = f"retinue_{uuid.uuid4().hex}"
        if CLUSTER:
            self._administer(f"CREATE DATABASE {self._database}")
            self.env["DATABASE_URL"] = urlsplit(os.environ["DATABASE_URL"])._replace(path=self._database).geturl()

    def _administer(self, statement):
        with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as connection:
            connection.execute(statement)

    def cut_database_connections(self):
        self._administer(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{self._database}'")

    def command(self, *arguments):
        return [sys.executable, "-m", "tests.support.retinue_with_test_tools", *arguments]

    def run(self, *arguments, **variables):
        env = {**self.env, **variables}
        return subprocess.run(self.command(*arguments), env=env, cwd=ROOT, capture_output=True, text=True, timeout=60)

    def python(self, code):
        """Runs code against this deployment's database, with the models imported, and gives what it printed."""
        result = self.run("shell", "--verbosity=0", "--command", code)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    @property
    def token(self):
        if self._token is None:
            result = self.run("token")
            assert result.returncode == 0, result.stderr
            self._token = result.stdout.splitlines()[-1]
        return self._token

    def serve(self, port=None, **variables):
        self.servers.append(Server(self, port or free_port(), variables))
        return self.servers[-1]

    def start(self, *arguments, **variables):
        """Starts a process that is not a server."""
        self._others.append(subprocess.Popen(self.command(*arguments), env={**self.env, **variables}, cwd=ROOT))

    def stop_others(self):
        while self._others:
            process = self._others.pop()
            process.kill()
            process.wait()

    def close(self):
        self.stop_others()
        for server in self.servers:
            server.kill()
        if CLUSTER:
            self._administer(f"DROP DATABASE {self._database} WITH (FORCE)")


class Server:
    def __init__(self, deployment, port, variables):
        self.deployment, self.port = deployment, port
        self.url = f"http://127.0.0.1:{port}"
        self._log = deployment.folder / f"server-{len(deployment.servers)}.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                deployment.command("serve", "--port", str(port)),
                env={**deployment.env, **variables},
                cwd=ROOT,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        eventually(lambda: "Retinue is serving" in self.output or self.process.poll() is not None, timeout=90)
        assert self.process.poll() is None, self.output

    @property
    def output(self):
        return self._log.read_text()

    @property
    def api(self):
        """A client with an administrator's token."""
        return Api(self.url, self.deployment.token)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def terminate(self):
        self.process.send_signal(signal.SIGTERM)
