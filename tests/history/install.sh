#!/usr/bin/env bash
# PostgreSQL, for the history's tests, on a Debian machine with root. They start a server of their own.
set -euo pipefail

if ! command -v initdb >/dev/null && ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql >/dev/null
fi
