#!/usr/bin/env bash
# Runs pytest under an emulated Windows or Arm Linux:  emulate.sh windows|arm HOST_PYTHON [ARGUMENT]...
set -euo pipefail
platform=$1 host_python=$2
shift 2
prefix=$PWD/.venv-$platform

need() { command -v "$1" >/dev/null || { echo "this needs $1: install $2" >&2; exit 1; }; }

install() {
    "$host_python" -m pip install --quiet --no-compile --target "$packages" --upgrade "${tags[@]}" \
        --python-version 3.11 --only-binary :all: "$@"
}

case $platform in
windows)
    need wine "Debian's wine and wine64"
    conda=win-64 packages=$prefix/Lib/site-packages tags=(--platform win_amd64)
    # Wine 8 cannot load what recent Rust compiles. pip reads markers as the host, so it misses colorama.
    extra=(safetensors==0.4.2 pydantic==2.7.0 colorama)
    export WINEPREFIX=$prefix/wine WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml="
    export KMP_AFFINITY=disabled  # Wine lacks a call that torch's OpenMP makes.
    python=(wine "$prefix/python.exe")
    ;;
arm)
    need qemu-aarch64 "Debian's qemu-user, libc6-arm64-cross, libstdc++6-arm64-cross and libgomp1-arm64-cross"
    conda=linux-aarch64 packages=$prefix/lib/python3.11/site-packages extra=()
    tags=(--platform manylinux2014_aarch64 --platform manylinux_2_27_aarch64 --platform manylinux_2_28_aarch64)
    python=("$prefix/bin/emulated")
    ;;
esac

if [ ! "$prefix/.ready" -nt pyproject.toml ]; then
    need micromamba "it from conda-forge"
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --platform $conda --channel conda-forge python=3.11
    install --constraint constraints.txt ".[play]" httpx pytest pytest-timeout tensorboard \
        matplotlib fsspec jinja2 networkx sympy "${extra[@]}"
    # pip would follow torch's requirements for this machine, and fetch CUDA. 2.8 needs none on Arm.
    install --no-deps torch==2.8.0 stable-baselines3==2.9.2 sb3-contrib==2.9.2
    # The checkout is what is tested.
    rm -r "$packages/town_envs" "$packages/town_training"
    printf '%s\n' "$(realpath --relative-to "$packages" .)"{,/training} > "$packages/town.pth"
    if [ "$platform" = arm ]; then
        # It passes for the interpreter, so that the processes that tests start are emulated too.
        printf '#!/bin/sh\nexec qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu -0 "$0" %s "$@"\n' \
            "'$prefix/bin/python3.11'" > "${python[0]}"
        chmod +x "${python[0]}"
    else
        wine winecfg -v win10
    fi
    touch "$prefix/.ready"
fi

# Python under Wine starts only if all three standard streams are pipes.
true | NUMBA_CACHE_DIR=$prefix/numba "${python[@]}" -m pytest --timeout 3600 "$@" 2>&1 | cat
