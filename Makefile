# Every target installs what it needs into .venv, given Python 3.11+. docs/development.md describes them.

PYTHON ?= python3
PORT ?= 8000
# Only `make run HOST=...` changes it: some shells export the machine's name as HOST, and that must not open the server.
HOST = 127.0.0.1
ARGS =

FOUND_UV := $(shell command -v uv)
OWN_UV := $(if $(FOUND_UV),,.tools/bin/uv)
export UV := $(or $(FOUND_UV),$(CURDIR)/$(OWN_UV))
export UV_PROJECT_ENVIRONMENT := .venv

# Checks and tests never reach a deployment that the shell is set up for.
# They start many processes, each of which would compile all that it imports if bytecode could not be kept.
ISOLATED = env -u DATABASE_URL -u REDIS_URL -u RETINUE_URL -u PYTHONDONTWRITEBYTECODE
PYTEST = .venv/bin/pytest --numprocesses=logical --maxprocesses=8 --dist=loadfile

.PHONY: install install-dev run check test test-cluster test-model bench bench-slack

install: $(OWN_UV)
	"$$UV" sync --locked --inexact --no-dev --compile-bytecode
	.venv/bin/python -m compileall -q agents channels_app config governance sessions_app

install-dev: $(OWN_UV)
	"$$UV" sync --locked --inexact

run: install
	exec .venv/bin/retinue serve --host "$(HOST)" --port "$(PORT)"

check: install-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/lint-imports --no-cache
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && export RETINUE_DATA_DIR="$$scratch" && \
	$(ISOLATED) .venv/bin/retinue makemigrations --check --dry-run && \
	$(ISOLATED) .venv/bin/mypy

test: install-dev
	$(ISOLATED) $(PYTEST) $(ARGS)

test-cluster: install-dev
	$(ISOLATED) .venv/bin/python -m tests.support.cluster $(PYTEST) $(ARGS)

test-model: install-dev
	$(ISOLATED) .venv/bin/pytest --capture=no tests/real_model $(ARGS)

bench: install-dev
	$(ISOLATED) .venv/bin/python -m tests.bench $(ARGS)

bench-slack: install-dev
	$(ISOLATED) .venv/bin/python -m tests.bench.slack $(ARGS)

.tools/bin/uv: .ci/install_uv.py
	$(PYTHON) .ci/install_uv.py .tools
