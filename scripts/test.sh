#!/usr/bin/env bash
# Installs Bbcry with every extra into .venv, and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
"python$(<.python-version)" -m venv .venv
.venv/bin/pip install -q -e ".[dev]"
.venv/bin/pytest --numprocesses 2 --dist loadfile "$@"
