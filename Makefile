PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: bench chaos demo install lint real-agents test tools trial

install: .venv/.installed

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Loopwatch needs Python 3.11 or later: make PYTHON=python3.13")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP_INSTALL) --editable '.[dev]'
	@touch $@

.venv/.installed-bench: .venv/.installed
	$(PIP_INSTALL) --editable '.[bench]'
	@touch $@

# Prometheus, docker-compose and the other programs that tests run, into .tools/ if the machine lacks them.
tools:
	@tests/deploy/fetch-tools.sh

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

test: tools lint
	PATH="$(CURDIR)/.tools/bin:$$PATH" $(BIN)/pytest -q $(ARGS)

demo: install
	@$(BIN)/python -m examples.demo

chaos: install
	@$(BIN)/python -m benchmarks.chaos $(ARGS)

bench: .venv/.installed-bench
	@$(BIN)/python -m benchmarks.stream $(ARGS)

# Needs Linux and npm. It installs six agent programs, about 1.5 GB, into .tools/agents.
real-agents: install
	@$(BIN)/python -m benchmarks.real_agents $(ARGS)

trial: install
	@$(BIN)/python -m benchmarks.trial $(ARGS)
