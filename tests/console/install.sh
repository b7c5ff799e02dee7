#!/usr/bin/env bash
# Installs the browser that the console's tests drive. Does nothing if there is a chromium on the PATH already.
set -euo pipefail

if command -v chromium >/dev/null; then
  exit
fi
if ! command -v apt-get >/dev/null || ((EUID != 0)); then
  echo "The console's tests need chromium on the PATH. On Debian: sudo apt-get install chromium" >&2
  exit 1
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium fonts-inter >/dev/null
