PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
RUNNABLE := $(VENV)/.runnable
READY := $(VENV)/.installed
INSTALL := $(BIN)/pip install --disable-pip-version-check -c constraints.txt
# More than a small machine has cores, since tests spend much of their time waiting for servers.
WORKERS ?= 4

# Tests start hundreds of processes, and each would compile our sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test suite test-quick test-long bench lint style types proto constraints

demo: $(RUNNABLE)
	@$(BIN)/schedbus demo

test: style
	@$(MAKE) --no-print-directory -j2 types suite

# The Go servers collect garbage less often, which saves a sixth of their time.
suite: export GOGC = 400
suite: $(READY)
	$(BIN)/pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder

test-quick: $(READY)
	$(BIN)/pytest -n 2 tests/unit

test-long: $(READY)
	$(BIN)/pytest -m long
	$(BIN)/pytest -n $(WORKERS) --dist loadfile --oldest-servers tests/bus tests/cache tests/promises tests/watcher

bench: $(READY)
	$(INSTALL) --quiet -e '.[bench]'
	$(BIN)/python -m bench $(ONLY)

lint: style types

style: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: $(READY)
	$(BIN)/mypy
	$(BIN)/lint-imports

proto: $(READY)
	$(BIN)/python -m grpc_tools.protoc -I services/cache --python_out=services/cache \
		--pyi_out=services/cache schedbus_cache/karmada/estimator.proto

# Pins whatever the environment holds now.
constraints:
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(RUNNABLE): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	@touch $@

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	@echo "Installing the tools for development, which can take a few minutes."
	$(INSTALL) --quiet -e '.[karmada,dev]'
	@touch $@ $(RUNNABLE)
