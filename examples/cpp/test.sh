#!/usr/bin/env bash
# Installs onnxruntime from conda-forge in .venv-cpp, builds the example, and runs it on each bundle.
#   examples/cpp/test.sh [BUNDLE ...]      by default, the two that ship
# It needs cmake, a C++17 compiler, and one of micromamba, mamba and conda.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
prefix=$root/.venv-cpp
(($#)) || set -- "$root"/planner/{bundle,everyday}

if [[ ! -f $prefix/.installed ]]; then
    installer=$(type -P micromamba || type -P mamba || type -P conda) || {
        echo "Install micromamba, or build against your own onnxruntime as examples/cpp/README.md shows." >&2
        exit 2
    }
    "$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
        'onnxruntime-cpp=*=*cpu' nlohmann_json zlib
    touch "$prefix/.installed"
fi

cmake -S "$root/examples/cpp" -B "$prefix/build" -DCMAKE_PREFIX_PATH="$prefix" --log-level=WARNING
cmake --build "$prefix/build"
for bundle; do
    printf '\n%s\n' "$bundle"
    "$prefix/build/run_bundle" "$bundle"
done
