#!/usr/bin/env bash
# Installs Bbcry (without torch) into .venv if needed, and classifies the recordings given, or else a synthetic example.
set -euo pipefail
root="$(cd "$(dirname "$0")/.." && pwd)"
if [ ! -x "$root/.venv/bin/bbcry" ]; then
  "python$(<"$root/.python-version")" -m venv "$root/.venv"
  "$root/.venv/bin/pip" install -q -e "$root" >&2
fi
exec "$root/.venv/bin/bbcry" classify "${@:---example}"
