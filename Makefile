# Every target does its own set-up. PYTHON must be 3.11 or later.
PYTHON ?= python3
NEWEST_PYTHON ?= python3.14
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
# These run the code as users get it. All the rest share one set of flags, and so one cache.
OPTIMISED := test_released_agents.py or test_shipped.py or test_compiled_code.py or test_packaging.py
# Most of the tests' time is compiling, so checked code is optimised only lightly.
CHECKED := NUMBA_BOUNDSCHECK=1 NUMBA_OPT=1 NUMBA_LOOP_VECTORIZE=0
ON_EVERY_PLATFORM := tests/platforms tests/games/test_golden.py tests/agents/test_released_agents.py
PEERS := .venv-bench
LIBRARIES := $(basename $(notdir $(wildcard examples/libraries/requirements/*.txt)))
OLDEST := .venv-oldest
NEWEST := .venv-newest
TEST_TOOLS := griffe httpx hypothesis moviepy playwright pytest pytest-timeout

version_of = $(shell $(1) -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null)
made_by_another = $(if $(filter-out $(call version_of,$(1)/bin/python),$(call version_of,$(2))),$(1))

# Naming a Python replaces the environments that another version made.
STALE := $(if $(wildcard $(NEWEST)),$(call made_by_another,$(NEWEST),$(NEWEST_PYTHON)))
ifneq ($(origin PYTHON),file)
STALE += $(foreach venv,$(wildcard $(VENV) $(PEERS) $(OLDEST) $(LIBRARIES:%=.venv-%)),\
	$(call made_by_another,$(venv),$(PYTHON)))
endif
.PHONY: $(STALE:%=%/.ready)

# Make the target's environment with Python $(1), unless a sound one is there.
IS_RECENT := import sys; sys.exit(sys.version_info < (3, 11))
define environment
@if [ -n "$(filter $(@D),$(STALE))" ] || ! $(@D)/bin/python -c 'import pip; $(IS_RECENT)' 2>/dev/null; then \
	$(1) -c '$(IS_RECENT)' || { echo "$(1) is not Python 3.11 or later: try make PYTHON=python3.11" >&2; exit 1; }; \
	$(1) -m venv $(if $(wildcard $(@D)/pyvenv.cfg),--clear) $(@D); \
fi
endef

.DEFAULT_GOAL := help
.PHONY: help setup quickstart test test-slow lint reference docs bench compat compat-oldest compat-newest compat-windows compat-arm $(LIBRARIES:%=compat-%)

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
	$(CHECKED) $(BIN)/pytest -m "not slow" -n 2 $(ARGS)

test-slow: $(READY) ## Run the browser, cluster, learning and packaging tests, and the costly kernels
	$(CHECKED) $(BIN)/pytest -m slow -k 'not ($(OPTIMISED))' -n 2 $(ARGS)
	$(BIN)/pytest -m slow -k '$(OPTIMISED)' -n 2 $(ARGS)

lint: $(READY) ## Check style, types, the direction of imports, and the public docstrings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m docs.tools check

reference: $(READY) ## Write the reference pages that come from the docstrings and the commands' help
	$(BIN)/python -m docs.tools write

docs: reference ## Build the manual as a site, in build/docs
	$(BIN)/python -m docs.tools build

bench: $(READY) $(PEERS)/.ready ## Measure speed beside PettingZoo, OpenSpiel and Pgx (ARGS=--help)
	$(BIN)/python -m benchmarks.speed $(ARGS)

compat: $(LIBRARIES:%=compat-%) compat-oldest compat-newest ## Try other RL libraries, our oldest dependencies and the newest Python

# Environments with different versions of numba would keep overwriting one cache.
$(LIBRARIES:%=compat-%): compat-%: .venv-%/.ready
	NUMBA_CACHE_DIR=.venv-$*/numba .venv-$*/bin/python examples/libraries/with_$*.py

# The test left out meets a fault of Gymnasium 1.1's own wrappers, which fail on CartPole too.
compat-oldest: $(OLDEST)/.ready
	NUMBA_CACHE_DIR=$(CURDIR)/$(OLDEST)/numba $(OLDEST)/bin/pytest -m "not slow" \
		-k "not test_gymnasiums_vector_wrappers_work" $(ARGS)
	$(OLDEST)/bin/tensorboard --version

compat-newest: $(READY) $(NEWEST)/.ready
	OTHER_PYTHON=$(abspath $(BIN)/python) $(NEWEST)/bin/pytest -m "not slow" $(ARGS)

compat-windows compat-arm: compat-%: $(READY)
	tests/platforms/emulate.sh $* $(BIN)/python $(or $(ARGS),$(ON_EVERY_PLATFORM))

$(READY): pyproject.toml constraints.txt
	$(call environment,$(PYTHON))
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

$(PEERS)/.ready: benchmarks/speed/peers.txt
	$(call environment,$(PYTHON))
	$(PEERS)/bin/pip install --requirement $<
	touch $@

$(LIBRARIES:%=.venv-%/.ready): .venv-%/.ready: examples/libraries/requirements/%.txt pyproject.toml
	$(call environment,$(PYTHON))
	.venv-$*/bin/pip install --no-compile --requirement $< --editable .
	touch $@

$(OLDEST)/.ready: pyproject.toml
	$(call environment,$(PYTHON))
	sed -n '/^dependencies = /,/^all = /p' $< | grep -o '"[^" ]*>=[^"]*"' \
		| sed 's/"//g; s/\[.*]//; s/>=/==/' > $(OLDEST)/lower-bounds.txt
	$(OLDEST)/bin/pip install --no-compile --constraint $(OLDEST)/lower-bounds.txt \
		--editable ".[all]" $(TEST_TOOLS)
	touch $@

$(NEWEST)/.ready: pyproject.toml
	$(call environment,$(NEWEST_PYTHON))
	$(NEWEST)/bin/pip install --no-compile --editable ".[all]" $(TEST_TOOLS)
	touch $@
