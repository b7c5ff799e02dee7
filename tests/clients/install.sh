#!/usr/bin/env bash
# Installs the real agents and the real model servers that `pytest -m clients` runs.
# Needs python3 and micromamba. A part that is already at its pinned version is left alone.
set -euo pipefail

root="${XDG_CACHE_HOME:-$HOME/.cache}/boundedrun-clients"

agents=(
  @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0 opencode-ai@1.19.5
  ai@7.1.24 zod@4.7.0 @ai-sdk/openai@4.0.145 @ai-sdk/anthropic@4.0.129 @ai-sdk/google@4.0.137
)
libraries=(
  openai==3.77.0 anthropic==2.25.0 'pydantic-ai-slim[openai,anthropic]==2.85.0'
  langchain==1.7.1 langchain-openai==1.8.11 langchain-anthropic==1.9.3 huggingface-hub==2.9.0
)
frameworks=(aider-chat==0.86.2 mini-swe-agent==2.4.6 crewai==1.15.56 'smolagents[openai]==1.26.0')
programs=('ollama=0.24.*=cpu*' 'nodejs=22.*')
llama='llama.cpp=9222=cpu*'
model=HuggingFaceTB/SmolLM2-135M-Instruct

# Runs install_PART unless it last finished with the same pins.
ensure() {
  local part=$1 stamp="$root/$1.pins"
  shift
  if [[ -d "$root/$part" && -f "$stamp" && "$(<"$stamp")" == "$*" ]]; then
    return
  fi
  echo "Installing $*"
  rm -rf "$stamp" "${root:?}/$part"
  "install_$part" "$root/$part" "$@"
  echo "$*" >"$stamp"
}

install_programs() {
  if ! command -v micromamba >/dev/null; then
    echo "Ollama, llama.cpp and Node come from conda-forge: install micromamba and run this again." >&2
    exit 1
  fi
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}

# Ollama would load llama.cpp's libraries in place of its own, and crash, so each has its own folder.
install_llama() {
  install_programs "$@"
}

install_agents() {
  PATH="$root/programs/bin:$PATH" npm install --global --no-audit --no-fund --loglevel error --prefix "$@"
}

# Their pins conflict, so each has an environment of its own. uv makes these in seconds, where pip takes minutes.
install_frameworks() {
  install_libraries "$1/uv" uv
  for pin in "${@:2}"; do
    "$1/uv/bin/uv" venv --quiet --python "$1/uv/bin/python" "$1/${pin%%[[=]*}"
    "$1/uv/bin/uv" pip install --quiet --python "$1/${pin%%[[=]*}/bin/python" "$pin"
  done
}

install_libraries() {
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check "${@:2}"
}

# Ollama imports weights only through a running server, so one runs on a free port for the moment.
install_models() (
  scratch=$(mktemp -d)
  port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
  export OLLAMA_HOST="127.0.0.1:$port" OLLAMA_MODELS=$1 OLLAMA_NO_CLOUD=1
  ollama="$root/programs/bin/ollama"
  HOME=$scratch "$ollama" serve >"$scratch/server.log" 2>&1 &
  server=$!
  trap 'kill "$server"; wait "$server" || true; rm -rf "$scratch"' EXIT

  "$root/libraries/bin/hf" download "$2" --quiet --local-dir "$scratch/weights" \
    config.json generation_config.json model.safetensors \
    special_tokens_map.json tokenizer.json tokenizer_config.json
  for _ in {1..60}; do
    "$ollama" list >/dev/null 2>&1 && break
    sleep 0.5
  done
  printf 'FROM ./weights\nPARAMETER %s\n' "$3" >"$scratch/Modelfile"
  "$ollama" create smol --file "$scratch/Modelfile" 2>"$scratch/create.log" || {
    cat "$scratch/server.log" "$scratch/create.log" >&2
    exit 1
  }
)

# Ollama's import has made a GGUF file, which llama.cpp runs much faster once it is quantized.
install_gguf() {
  local imported
  imported=$(python3 -c '
import glob, json, sys
root = sys.argv[1]
[manifest] = glob.glob(f"{root}/manifests/*/*/smol/latest")
[layer] = [each for each in json.load(open(manifest))["layers"] if each["mediaType"].endswith(".model")]
print(root + "/blobs/" + layer["digest"].replace(":", "-"))' "$root/models")
  mkdir "$1"
  "$root/llama/bin/llama-quantize" "$imported" "$1/smol.gguf" "$3" &>"$1/quantize.log" || {
    cat "$1/quantize.log" >&2
    exit 1
  }
}

mkdir -p "$root"
ensure programs "${programs[@]}"
ensure llama "$llama"
ensure agents "${agents[@]}"
ensure libraries "${libraries[@]}"
ensure frameworks "${frameworks[@]}"
ensure models "$model" "num_thread 1" # more threads spin-wait, and crawl on a busy machine
ensure gguf "$model" Q8_0
echo "The clients are in $root"
