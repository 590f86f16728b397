#!/usr/bin/env bash
# Lints all Python in the repository, then type-checks and tests the client. Arguments go to pytest.
# The tests start the server from dist/, so build first. PYTHON chooses the interpreter.
set -euo pipefail
cd "$(dirname "$0")"
root=$(cd ../.. && pwd)
python=$("${PYTHON:-python3}" -c 'import sys; print(sys.executable)')
cache=$root/node_modules/.cache/python-client
envs=$cache/$("$python" -c 'import platform; print(platform.python_version())')

if [[ ! -x $cache/uv/bin/uv ]]; then
  "$python" -m venv "$cache/uv"
  "$cache/uv/bin/pip" install --quiet uv==0.14.0
fi

# The frameworks' versions exclude one another, so there is an environment for each list. To change a list, edit its
# .in file and run: uv pip compile --universal --python-version 3.10 --no-header --no-annotate NAME.in -o NAME.txt
for list in tests/requirements/*.txt; do
  env=$envs/$(basename "$list" .txt)
  if ! cmp -s "$list" "$env/installed.txt"; then
    "$cache/uv/bin/uv" venv --quiet --clear --python "$python" "$env"
    "$cache/uv/bin/uv" pip sync --quiet --python "$env" "$list"
    cp "$list" "$env/installed.txt"
  fi
done

bin=$envs/main/bin
"$bin/ruff" check "$root"
"$bin/ruff" format --check "$root"
"$bin/mypy"
"$bin/pytest" --quiet "$@"
