import atexit
import os
import shutil
import tempfile
from urllib.parse import urlsplit

# Never the developer's own data folder.
os.environ["RETINUE_DATA_DIR"] = tempfile.mkdtemp(prefix="retinue-tests-")
atexit.register(shutil.rmtree, os.environ["RETINUE_DATA_DIR"], ignore_errors=True)

# Or one worker's Celery processes would take the tasks of another's.
if os.environ.get("REDIS_URL") and (worker := os.environ.get("PYTEST_XDIST_WORKER")):
    os.environ["REDIS_URL"] = urlsplit(os.environ["REDIS_URL"])._replace(path=worker.removeprefix("gw")).geturl()

from config.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
if not CLUSTER:  # noqa: F405
    # A file, as in production: the database threads open connections of their own.
    DATABASES["default"]["TEST"] = {"NAME": DATA_DIR / "test.sqlite3"}  # noqa: F405
else:
    # A name of its own, so that several runs can share a server.
    DATABASES["default"]["TEST"] = {"NAME": f"test_retinue_{os.urandom(8).hex()}"}  # noqa: F405
