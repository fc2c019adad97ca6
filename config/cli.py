"""The `retinue` command: Django's management commands, with set-up faults reported in one line."""

import os
import sys
from importlib import import_module

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    try:
        import_module(os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings"))
        execute_from_command_line(["retinue", *sys.argv[1:]])
    except ImproperlyConfigured as error:
        sys.exit(f"Retinue cannot start: {error}")
