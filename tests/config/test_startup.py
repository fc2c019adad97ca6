import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests

from tests.support.api import Api, words
from tests.support.server import ROOT, eventually, free_port

KEY = "A" * 43 + "="


def refusal(deployment, *arguments, **variables):
    result = deployment.run(*arguments or ("serve", "--port", "0"), **variables)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr


def test_the_first_start_is_private(deployment):
    server = deployment.serve()
    data = deployment.folder / "data"
    kept = [path for path in data.iterdir() if path.suffix != ".lock"]
    assert {"secret.key", "encryption.key"} <= {path.name for path in kept}
    assert {stat.S_IMODE(path.stat().st_mode) for path in kept} == {0o600}
    listening = [each for each in psutil.Process(server.process.pid).net_connections() if each.status == "LISTEN"]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
    assert f"{server.url}/setup/" in server.output
    assert requests.get(f"{server.url}/admin/login/", headers={"Host": "other.test"}).status_code == 400
    assert "DEBUG" not in requests.get(f"{server.url}/no-such-page").text
    assert deployment.python("print(Person.objects.count())") == "0"


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"DATABASE_URL": "postgres:///retinue", "REDIS_URL": ""}, "both DATABASE_URL and REDIS_URL"),
        ({"DATABASE_URL": "", "REDIS_URL": "unix:///redis"}, "both DATABASE_URL and REDIS_URL"),
        ({"DATABASE_URL": "mysql:///retinue", "REDIS_URL": "unix:///redis"}, "postgres://"),
        ({"RETINUE_URL": "agents.example.com"}, "RETINUE_URL"),
        ({"RETINUE_TIME_ZONE": "Mars/Olympus"}, "RETINUE_TIME_ZONE"),
        ({"RETINUE_LEASE_SECONDS": "soon"}, "RETINUE_LEASE_SECONDS"),
        ({"RETINUE_ENCRYPTION_KEYS": "short"}, "RETINUE_ENCRYPTION_KEYS"),
    ],
)
def test_a_bad_setting_stops_start_up_with_its_name(deployment, variables, cause):
    assert cause in refusal(deployment, **variables)


def test_a_port_in_use_is_said_plainly(deployment, server):
    assert "--port" in refusal(deployment, "serve", "--port", str(server.port))


def test_another_encryption_key_is_refused(deployment):
    assert deployment.token
    assert "another key" in refusal(deployment, RETINUE_ENCRYPTION_KEYS=KEY)


def test_a_failed_migration_stops_start_up_and_leaves_the_data_whole(deployment, tmp_path):
    assert deployment.token
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "__init__.py").touch()
    (tmp_path / "broken" / "0001_erase.py").write_text(
        "from django.db import migrations\n"
        "class Migration(migrations.Migration):\n"
        "    operations = [migrations.RunSQL('DELETE FROM agents_apitoken'), migrations.RunPython(lambda *_: 1 / 0)]\n"
    )
    (tmp_path / "upgrade.py").write_text("from config.settings import *\nMIGRATION_MODULES = {'config': 'broken'}\n")
    assert "division by zero" in refusal(deployment, DJANGO_SETTINGS_MODULE="upgrade", PYTHONPATH=str(tmp_path))
    assert deployment.serve().api.get("/api/agents")["results"] == []


def test_a_database_from_a_newer_release_is_refused(deployment):
    assert deployment.token
    deployment.python(
        "from django.db.migrations.recorder import MigrationRecorder as R\n"
        "R.Migration(app='agents', name='9999').save()"
    )
    assert "newer release" in refusal(deployment)


@pytest.mark.embedded
def test_one_data_folder_serves_one_process(server):
    assert "already serving" in refusal(server.deployment)


def test_beat_and_a_worker_run_scheduled_work(deployment, tmp_path):
    assert deployment.token
    deployment.python("Session.objects.create(session_key='old', expire_date='2020-01-01T00:00Z')")
    (tmp_path / "hurried.py").write_text(
        "from config.settings import *\nCELERY_BEAT_SCHEDULE['clear-expired-sign-ins']['schedule'] = 0.5\n"
    )
    variables = {"DJANGO_SETTINGS_MODULE": "hurried", "PYTHONPATH": str(tmp_path)}
    if "REDIS_URL" in deployment.env:
        deployment.start("worker", **variables)
        deployment.start("beat", **variables)
    else:
        deployment.serve(**variables)
    eventually(lambda: deployment.python("print(Session.objects.count())") == "0", timeout=60)


def test_the_same_application_runs_under_uvicorn(deployment, model):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "config.asgi:application", "--port", str(port)]
    with subprocess.Popen(command, env=deployment.env, cwd=ROOT, stderr=subprocess.PIPE, text=True) as uvicorn:
        try:
            assert any("Uvicorn running" in line for line in uvicorn.stderr)
            api = Api(f"http://127.0.0.1:{port}", deployment.token)
            assert words(api.stream(api.conversation(api.agent(model)), "Hi")) == "Hello there."
        finally:
            uvicorn.terminate()
        assert "shutdown complete" in uvicorn.stderr.read()


@pytest.mark.cluster
def test_a_cluster_refuses_keys_that_are_not_shared(deployment, tmp_path):
    assert deployment.token
    assert "share their keys" in refusal(
        deployment, RETINUE_DATA_DIR="", XDG_DATA_HOME=str(tmp_path), HOME=str(tmp_path)
    )
    assert "another key" in refusal(deployment, RETINUE_DATA_DIR=str(tmp_path / "other"))
    assert "RETINUE_SECRET_KEY" in refusal(deployment, RETINUE_SECRET_KEY=os.urandom(32).hex())


def test_processes_that_start_together_migrate_once(deployment):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: deployment.run("token"), range(3)))
    assert [result.stderr for result in results] == [""] * 3
    assert sum("Preparing the database" in result.stdout for result in results) == 1
