"""A pytest plugin. Tests that fit one way of running are left out of the other, and in CI a skip is a failure."""

import os

import pytest

from tests.support.server import CLUSTER


def pytest_configure(config):
    config.addinivalue_line("markers", "cluster: runs only when the suite is on PostgreSQL and Redis")
    config.addinivalue_line("markers", "embedded: runs only when the suite is on SQLite")


def pytest_report_header():
    return f"mode: {'cluster' if CLUSTER else 'embedded'}"


def pytest_collection_modifyitems(config, items):
    other_mode = "embedded" if CLUSTER else "cluster"
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(other_mode)])
    items[:] = [item for item in items if not item.get_closest_marker(other_mode)]


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") == "true" and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nWith CI=true, a skipped test fails the run.", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
