#!/usr/bin/env bash
# The end-to-end suite: builds the image, installs the chart on a real kubelet, and runs tests/node.
#
#   run.sh [PYTEST ARGS]          on a node of its own (node.sh), which it removes afterwards.
#                                 Needs Debian, root, make, python3 and micromamba, and installs the rest.
#   run.sh --prepare              only the first half of that: the installs and the image.
#   run.sh --prepared [ARGS]      only the second half.
#   run.sh --kind [PYTEST ARGS]   on the kind cluster that KUBECONFIG names. Needs docker, kind, kubectl and helm.
set -euo pipefail
cd "$(dirname "$0")/../.."

image=localhost/boundedrun:e2e
rig=localhost/boundedrun-rig:e2e
base=localhost/boundedrun-base:bookworm

say() { echo "[${SECONDS}s] $*"; }

on_kind() {
  local context
  context=$(kubectl config current-context)
  if [[ $context != kind-* ]]; then
    echo "The suite removes boundedrun and every run, so it takes only a kind cluster. $context is none." >&2
    exit 2
  fi
  make --silent .venv/installed
  docker build --tag $image .
  docker build --tag $rig --build-arg IMAGE=$image --file tests/node/Dockerfile operator/boundedrun/dev
  kind load docker-image --name "${context#kind-}" $image $rig
  KUBECONFIG=${KUBECONFIG:-$HOME/.kube/config} .venv/bin/pytest -m node tests/node "$@"
}

build() { BUILDAH_ISOLATION=chroot buildah build --quiet --pull-never "$@" >/dev/null; }
load() { buildah push --quiet "$1" "docker-archive:/dev/stdout:$1" | tests/node/node.sh load -; }

clean_up() {
  wait
  tests/node/node.sh down
  buildah rmi $rig $image &>/dev/null || true
}

# Each `&` overlaps with the steps that follow it, up to its `wait`.
prepare() {
  trap wait EXIT
  say "Installing"
  { make --silent .venv/installed && tests/node/prepare.sh programs; } &
  tests/node/prepare.sh packages
  tests/node/prepare.sh base $base
  say "Building the image"
  build --tag $image --build-arg BASE=$base .
  wait $!
}

on_node() {
  tests/node/node.sh down # one that a killed run left behind
  trap clean_up EXIT
  say "Starting the node"
  { tests/node/node.sh up && load $image; } &
  build --tag $rig --build-arg IMAGE=$image --file tests/node/Dockerfile operator/boundedrun/dev
  wait $!
  load $rig
  say "Testing"
  tests/node/node.sh exec .venv/bin/pytest -m node tests/node "$@"
  say "Passed"
}

case ${1:-} in
  --prepare) prepare ;;
  --prepared) on_node "${@:2}" ;;
  --kind) on_kind "${@:2}" ;;
  *)
    prepare
    on_node "$@"
    ;;
esac
