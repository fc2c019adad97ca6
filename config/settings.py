"""Settings, read from the environment. docs/configuration.md lists the variables."""

from ipaddress import ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import django_stubs_ext
import environ
import platformdirs
from django.core.exceptions import ImproperlyConfigured

from config.api_settings import *  # noqa: F403
from config.console_settings import *  # noqa: F403
from config.email_settings import email_settings
from config.keys import load_key
from config.sign_in_settings import *  # noqa: F403
from config.sign_in_settings import SIGN_IN_APPS, console_hosts

django_stubs_ext.monkeypatch()
env = environ.Env()


def _positive(variable: str, default: float) -> float:
    try:
        value = float(env.str(variable, "") or default)
    except ValueError:
        value = 0
    if not 0 < value < 1e9:
        raise ImproperlyConfigured(f"{variable} must be a number above 0.")
    return value


# Where data lives

DATA_DIR = Path(env.str("RETINUE_DATA_DIR", "") or platformdirs.user_data_dir("retinue")).expanduser().resolve()
try:
    DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
except OSError as error:
    raise ImproperlyConfigured(f"RETINUE_DATA_DIR is not usable: {error}") from error

REDIS_URL: str = env.str("REDIS_URL", "")
CLUSTER = bool(REDIS_URL)
if bool(env.str("DATABASE_URL", "")) != CLUSTER:
    raise ImproperlyConfigured("set both DATABASE_URL and REDIS_URL for cluster mode, or neither for embedded mode.")

DATABASE_POOL_SIZE = max(2, int(_positive("RETINUE_DATABASE_POOL_SIZE", 10)))
_database: dict[str, Any]
if CLUSTER:
    _database = env.db_url("DATABASE_URL")
    if _database.get("ENGINE") != "django.db.backends.postgresql":
        raise ImproperlyConfigured("DATABASE_URL must start with postgres://.")
    _database.setdefault("OPTIONS", {})["pool"] = {"min_size": 2, "max_size": DATABASE_POOL_SIZE}
    _database["CONN_HEALTH_CHECKS"] = True
else:
    _database = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": DATA_DIR / "retinue.sqlite3",
        "OPTIONS": {
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
        },
    }
DATABASES = {"default": _database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Keys generated in a container's default folder would vanish with it, and the stored secrets with them.
_may_generate = not CLUSTER or bool(env.str("RETINUE_DATA_DIR", ""))
SECRET_KEY = load_key("RETINUE_SECRET_KEY", DATA_DIR / "secret.key", may_generate=_may_generate)
ENCRYPTION_KEYS = load_key("RETINUE_ENCRYPTION_KEYS", DATA_DIR / "encryption.key", may_generate=_may_generate).split(
    ","
)

# Where it is reached

DEBUG = False
PUBLIC_URL: str = env.str("RETINUE_URL", "").rstrip("/")
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
if PUBLIC_URL:
    _public = urlsplit(PUBLIC_URL)
    if _public.scheme not in {"http", "https"} or not _public.hostname or _public.path:
        raise ImproperlyConfigured("RETINUE_URL must be a scheme and a host, such as https://agents.example.com.")
    ALLOWED_HOSTS.append(f"[{_public.hostname}]" if ":" in _public.hostname else _public.hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
CONSOLE_URL: str = env.str("RETINUE_CONSOLE_URL", "").rstrip("/")
ALLOWED_HOSTS += console_hosts(CONSOLE_URL, PUBLIC_URL)
try:
    TRUSTED_PROXIES = [
        ip_network(each, strict=False) for each in env.str("RETINUE_TRUSTED_PROXIES", "").replace(",", " ").split()
    ]
except ValueError as error:
    raise ImproperlyConfigured(f"RETINUE_TRUSTED_PROXIES must list addresses or networks: {error}.") from error
BASE_DOMAIN: str = env.str("RETINUE_BASE_DOMAIN", "").strip(".").lower()
if BASE_DOMAIN:
    if not all(label.isascii() and label.replace("-", "").isalnum() for label in BASE_DOMAIN.split(".")):
        raise ImproperlyConfigured("RETINUE_BASE_DOMAIN must be a bare domain, such as chat.example.com.")
    ALLOWED_HOSTS.append(f".{BASE_DOMAIN}")
CHAT_RATE_SCALE = _positive("RETINUE_CHAT_RATE_SCALE", 1)
DATA_UPLOAD_MAX_MEMORY_SIZE = 4 * 2**20

# Where email goes

SENDS_EMAIL: bool = False
globals().update(email_settings(env, PUBLIC_URL))

# How work runs

LEASE_SECONDS = _positive("RETINUE_LEASE_SECONDS", 30)
DRAIN_SECONDS = _positive("RETINUE_DRAIN_SECONDS", 25)
CELERY_APP = "config.celery.app"
CELERY_BEAT_SCHEDULE = {  # in seconds
    "send-mail": {"task": "agents.tasks.send_mail", "schedule": 30},
    "clear-expired-sign-ins": {"task": "config.tasks.clear_expired_sign_ins", "schedule": 3600},
    "clear-platform-rows": {"task": "channels_app.tasks.clear_old_platform_rows", "schedule": 3600},
    "run-automations": {"task": "channels_app.tasks.run_automations", "schedule": 10},
    "clear-automation-runs": {"task": "channels_app.tasks.clear_old_automation_runs", "schedule": 3600},
    "clear-rate-windows": {"task": "agents.tasks.clear_rate_windows", "schedule": 600},
    "end-long-waits": {"task": "sessions_app.tasks.end_long_waits", "schedule": 5},
    "sweep-unsent-uploads": {"task": "sessions_app.tasks.sweep_unsent_uploads", "schedule": 3600},
    "apply-retention": {"task": "sessions_app.tasks.apply_retention", "schedule": 3600},
    "tend-quotas": {"task": "sessions_app.tasks.tend_quotas", "schedule": 60},
}

USE_TZ = True
USE_I18N = False
TIME_ZONE = env.str("RETINUE_TIME_ZONE", "") or "UTC"
try:
    ZoneInfo(TIME_ZONE)
except (KeyError, ValueError, OSError) as error:
    raise ImproperlyConfigured(f"RETINUE_TIME_ZONE must be a name such as Europe/Oslo, not {TIME_ZONE!r}.") from error

# Django

INSTALLED_APPS = [
    "unfold",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "drf_spectacular",
    *SIGN_IN_APPS,
    "agents",
    "governance",
    "sessions_app",
    "channels_app",
    "config",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "agents.sign_in.hosts.host_middleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "csp.middleware.CSPMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]
ROOT_URLCONF = "config.urls"

AUTH_USER_MODEL = "agents.Person"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"

# A wheel carries templates/ and static/ inside this package; a checkout has them beside it.
_package = Path(__file__).resolve().parent
_assets = _package if (_package / "templates").is_dir() else _package.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # A refused request is the caller's news, not the operator's.
    "loggers": {"django.request": {"level": "ERROR"}},
}
