# shellcheck shell=bash
# Sourced by the other scripts. Moves to the repository's root and puts .tools/ on the PATH.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$root/.tools
[[ -z ${GPUCRYPT_FATBIN:-} ]] || GPUCRYPT_FATBIN=$(realpath -e "$GPUCRYPT_FATBIN")
cd "$root"
PATH=$tools/venv/bin:$tools/cuda/nvidia/cu13/bin:$PATH
export PATH=$PATH:/usr/local/cuda/bin:/usr/sbin:$tools/nginx/usr/sbin

# Ubuntu 22.04's, Ubuntu 24.04's, and the latest of each major version.
# shellcheck disable=SC2034 # for setup and test
other_openssl_versions=(3.0.2 3.0.13 3.6 4.0)

jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
failed_stages=()
stage_report=()

say() { printf '\n== %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "$0" "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

have_gpu() { [[ $(nvidia-smi -L 2>/dev/null) == GPU* ]]; }

# conda_install PREFIX PACKAGE...: a new environment from conda-forge
conda_install() {
  micromamba create --yes --quiet --root-prefix "$tools/mamba" --override-channels \
    --channel conda-forge --prefix "$@"
}

# build DIRECTORY [CMAKE_OPTION...]
build() {
  local directory=$1
  shift
  cmake -B "$directory" --log-level=WARNING \
    ${GPUCRYPT_FATBIN:+"-DGPUCRYPT_FATBIN=$GPUCRYPT_FATBIN"} "$@" &&
    cmake --build "$directory" --parallel "$jobs"
}

# stage NAME COMMAND...: times a command and carries on if it fails; `finish` gives the verdict.
# Bash ignores `set -e` inside the command, so a function must chain its steps with &&.
stage() {
  local name=$1 start=$SECONDS verdict=ok
  shift
  say "$name"
  "$@" || {
    verdict=FAILED
    failed_stages+=("$name")
  }
  stage_report+=("$(printf '%-7s %4d s  %s' "$verdict" $((SECONDS - start)) "$name")")
}

# skip_stage NAME REASON
skip_stage() { stage_report+=("$(printf '%-15s %s: %s' skipped "$1" "$2")"); }

finish() {
  say "Summary of $0"
  printf '%s\n' "${stage_report[@]}"
  ((${#failed_stages[@]} == 0))
}
