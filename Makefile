PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
NODE_BIN := node_modules/.bin
NODE_READY := node_modules/.ready
NPM_INSTALL := npm install --ignore-scripts --no-package-lock --no-audit --no-fund
TYPESCRIPT := 'client/**/*.ts' 'tests/**/*.ts' '!client/typescript/methods.ts'

.PHONY: demo test test-faults test-cluster-faults test-agents lint lint-typescript format docs pictures bench

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@

$(NODE_READY): package.json
	$(NPM_INSTALL)
	touch $@

demo: $(READY)
	$(BIN)/python docs/demo.py

# Without Node, the tests of the TypeScript are skipped.
test: $(READY) $(if $(shell command -v npm),$(NODE_READY))
	$(BIN)/pytest -q -n 3

# Needs Linux and cc, and for a loss of power root and loop devices. It takes about 55 minutes.
test-faults: $(READY)
	cd tests && $(abspath $(BIN))/python -m faults $(ONLY)
	FUZZ_ROUNDS=50 $(BIN)/pytest -q -n 2 tests/integration/test_fuzzing.py
	$(if $(ONLY),,$(MAKE) test-cluster-faults)

# The part for the postgres store. Needs its server, root, `ip` and libfaketime. It takes about 10 minutes.
test-cluster-faults: $(READY)
	cd tests && $(abspath $(BIN))/python -m faults.cluster $(ONLY)
	cd tests && $(abspath $(BIN))/python -m faults.cluster --control

# Needs Node 24 and Linux. The agents get a network namespace with nothing in it but loopback.
test-agents: $(READY) tests/agents/node_modules
	unshare --user --map-root-user --net $(BIN)/pytest -q tests/agents $(ONLY)

tests/agents/node_modules: tests/agents/package.json
	$(NPM_INSTALL) --prefix tests/agents
	touch $@

lint: $(READY) lint-typescript
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/basedpyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports
	$(BIN)/python docs/reference.py --check

lint-typescript: $(NODE_READY)
	$(NODE_BIN)/tsc
	$(NODE_BIN)/eslint client tests
	$(NODE_BIN)/prettier --check --log-level warn $(TYPESCRIPT)

format: $(READY) $(NODE_READY)
	$(NODE_BIN)/prettier --write --log-level warn $(TYPESCRIPT)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

docs: $(READY)
	$(BIN)/python docs/reference.py

# Needs Chromium.
pictures: $(READY)
	cd tests && $(abspath $(BIN))/python -m pictures

bench: $(READY)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check agentsview==0.46.1 sqlalchemy==2.1.10 asyncpg==0.32.0 greenlet==3.5.6
	cd tests && PATH=$(abspath $(BIN)):$$PATH python -m benchmarks $(ONLY)
