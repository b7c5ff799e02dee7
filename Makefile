PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

# uv installs much faster than pip, but reads none of its settings, so it is told of pip's mirror.
MIRROR := $(BIN)/pip config list | sed -n "s/^[^=]*\.index-url='\(.*\)'/\1/p" | head -n 1
INSTALL := UV_INDEX_URL="$${UV_INDEX_URL:-$$($(MIRROR))}" \
	$(BIN)/uv pip install -q --python .venv --system-certs --compile-bytecode

# The tests start hundreds of Python processes, each of which would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-programs test-all test-long lint generate pins bench replay

demo: $(INSTALLED)
	$(BIN)/boundedrun demo

# Each worker has its own cluster. Three fill two cores, and a fourth would starve the others.
test: $(INSTALLED)
	$(BIN)/pytest -q -n 3 --dist worksteal $(ARGS)

test-programs:
	tests/chart/install.sh
	tests/clients/install.sh
	tests/console/install.sh
	tests/history/install.sh

test-all: test test-programs
	$(BIN)/pytest -q -n 3 --dist worksteal -m "(slow or tools) and not long and not alone"
	$(BIN)/pytest -q -m alone
	tests/clients/offline.sh $(BIN)/pytest -q -n 2 --dist loadfile -m clients

test-long: $(INSTALLED)
	$(BIN)/pytest -q -n 4 --dist worksteal -m long

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/generate.py --check

generate: $(INSTALLED)
	$(BIN)/python scripts/generate.py

pins: $(INSTALLED)
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--group test pyproject.toml -o requirements/dev.txt
	$(BIN)/uv pip compile -q requirements/image.in --universal --python-version 3.11 --generate-hashes --no-annotate \
		-o requirements/image.txt

bench: $(INSTALLED)
	$(INSTALL) -c requirements/dev.txt -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks $(ARGS)

replay: $(INSTALLED)
	$(if $(RECORDINGS),,$(error name a folder or files of recordings: make replay RECORDINGS=DIR))
	$(BIN)/python -m replay $(RECORDINGS)

$(INSTALLED): pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c requirements/dev.txt uv
	$(INSTALL) -r requirements/dev.txt -e .
	touch $@
