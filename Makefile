# Every target does its own set-up. PYTHON must be 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
PEERS := .venv-bench
LIBRARIES := tianshou torchrl rllib minari
OLDEST := .venv-oldest

.DEFAULT_GOAL := help
.PHONY: help setup quickstart test test-slow lint bench compat compat-oldest $(LIBRARIES:%=compat-%)

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-11s %s\n", $$1, $$2}' Makefile

setup: $(READY) ## Install the project, with every extra and the tools, into .venv

quickstart: $(READY) ## Train PPO on TOWN66 solo, then score it beside random play
	mkdir -p runs
	run=$$(mktemp -d "runs/quickstart-$$(date +%Y%m%d-%H%M%S)-XXXXXX") && \
	$(BIN)/town train quickstart --out "$$run" && \
	$(BIN)/town eval "$$run" --games 2000
	$(BIN)/town eval random --game town66_solo --games 2000

test: $(READY) ## Run the tests, with bounds checks in the compiled code
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -m "not slow" -n 2 $(ARGS)

test-slow: $(READY) ## Run the browser, cluster, learning and packaging tests
	$(BIN)/pytest -m slow $(ARGS)

lint: $(READY) ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY) $(PEERS)/.ready ## Measure speed beside PettingZoo, OpenSpiel and Pgx (ARGS=--help)
	$(BIN)/python -m benchmarks.speed $(ARGS)

compat: $(LIBRARIES:%=compat-%) compat-oldest ## Try other RL libraries, and our oldest dependencies

# Environments with different versions of numba would keep overwriting one cache.
$(LIBRARIES:%=compat-%): compat-%: .venv-%/.ready
	NUMBA_CACHE_DIR=.venv-$*/numba .venv-$*/bin/python examples/libraries/with_$*.py

# The test left out meets a fault of Gymnasium 1.1's own wrappers, which fail on CartPole too.
compat-oldest: $(OLDEST)/.ready
	NUMBA_CACHE_DIR=$(CURDIR)/$(OLDEST)/numba $(OLDEST)/bin/pytest -m "not slow" \
		-p tests.without_torch -k "not test_gymnasiums_vector_wrappers_work" $(ARGS)

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

$(PEERS)/.ready: benchmarks/speed/peers.txt
	$(PYTHON) -m venv --clear $(PEERS)
	$(PEERS)/bin/pip install --requirement $<
	touch $@

$(LIBRARIES:%=.venv-%/.ready): .venv-%/.ready: examples/libraries/requirements/%.txt pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/pip install --no-compile --requirement $< --editable .
	touch $@

$(OLDEST)/.ready: pyproject.toml
	$(PYTHON) -m venv $(OLDEST)
	sed -n '/^dependencies = /,/^]/s/ *"\(.*\)>=\(.*\)",/\1==\2/p' $< > $(OLDEST)/lower-bounds.txt
	$(OLDEST)/bin/pip install --no-compile --constraint $(OLDEST)/lower-bounds.txt \
		--editable ".[render,play,balance]" httpx hypothesis moviepy playwright pytest
	touch $@
