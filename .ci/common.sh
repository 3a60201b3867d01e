# shellcheck shell=bash
# Sourced by each step: it runs from the repository's root and has a build folder of its own.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
builds=${AUXFLOW_CI_BUILDS:-$PWD/build/ci}
AUXFLOW_BUILD=$builds/$(basename "$0")
export AUXFLOW_BUILD
