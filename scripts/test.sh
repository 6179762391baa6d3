#!/usr/bin/env bash
# Installs Bbcry with every extra into .venv, and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
python3 -m venv .venv
# The pin keeps a torch that is already there, such as a CPU build, from being replaced.
.venv/bin/pip install -q "torch==2.13.0" -e ".[dev]"
.venv/bin/pytest --numprocesses 2 --dist loadfile "$@"
