"""What must be true before a process may serve: its data is its own, up to date, and readable with its keys."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import OperationalError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock, Timeout

from agents.models import Deployment
from agents.secrets import decrypt, encrypt

_MIGRATION_LOCK = 0x52455449  # any number that all processes agree on
_OLDEST_SQLITE = (3, 35)  # the first with RETURNING


@cache
def lock_data_folder() -> FileLock:
    """The cache keeps the lock for as long as the process lives."""
    lock = FileLock(settings.DATA_DIR / "serve.lock", blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise ImproperlyConfigured(f"another Retinue is already serving from {settings.DATA_DIR}.") from None
    return lock


def prepare_database() -> None:
    if not settings.CLUSTER:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise ImproperlyConfigured(f"it needs SQLite 3.35 or newer, and this Python has {sqlite3.sqlite_version}.")
        # Transcripts are private, whatever the folder's mode. SQLite gives its other files the same mode.
        (settings.DATA_DIR / "retinue.sqlite3").touch(mode=0o600)
    try:
        with _migrating_alone():
            _migrate()
            _check_keys()
    except OperationalError as error:
        raise ImproperlyConfigured(f"the database did not answer: {error}") from error
    finally:
        connection.close()


@contextmanager
def _migrating_alone() -> Iterator[None]:
    if not settings.CLUSTER:
        with FileLock(settings.DATA_DIR / "migrate.lock"):
            yield
        return
    # Outside the pool, which would hide why it cannot connect behind a time-out.
    with connection.wrap_database_errors:
        own = connection.Database.connect(**connection.get_connection_params(), autocommit=True)  # type: ignore[attr-defined]
    with own:
        own.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
        yield


def _migrate() -> None:
    executor = MigrationExecutor(connection)
    if unknown := sorted(set(executor.loader.applied_migrations) - set(executor.loader.disk_migrations)):
        raise ImproperlyConfigured(f"a newer release wrote this database ({'.'.join(unknown[0])}). Upgrade Retinue.")
    if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        return
    print("Preparing the database...", flush=True)
    try:
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    except Exception as error:
        raise ImproperlyConfigured(
            f"a migration failed and was rolled back: {type(error).__name__}: {error}"
        ) from error


@transaction.atomic
def _check_keys() -> None:
    """A process with keys of its own would sign people out and store secrets that the others cannot read."""
    deployment = Deployment.lock()
    fingerprint = hashlib.sha256(settings.SECRET_KEY.encode()).hexdigest()
    stored = decrypt(deployment.key_check)
    if stored and stored != fingerprint and settings.CLUSTER:
        raise ImproperlyConfigured("RETINUE_SECRET_KEY is not the one that this cluster's other processes share.")
    if stored != fingerprint:
        deployment.key_check = encrypt(fingerprint)
        deployment.save(update_fields=["key_check"])
