# Each target installs what it needs first. With CPU=1, torch comes without CUDA; see docs/installing.md.
PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := pip install --quiet --disable-pip-version-check
INSTALL := $(BIN)/$(PIP_INSTALL) --constraint constraints.txt
CPU_TORCH := --no-deps --index-url https://download.pytorch.org/whl/cpu torch
PYTEST := pytest --numprocesses auto --maxprocesses 8 --dist loadfile
LOWEST := .venv/lowest

.PHONY: demo test test-lowest peers

demo: .venv/installed
	$(BIN)/risenv evaluate bayes omp-kalman centre --episodes 50 --out demo/results --env RISSense
	$(BIN)/risenv evaluate geometric x2track centre --episodes 50 --out demo/results \
		--env RISTrack --env RISTrack-Unsynced
	$(BIN)/risenv evaluate radiomap mmhsa-ar centre --episodes 50 --out demo/results --env DMATrack
	$(BIN)/risenv leaderboard demo/results --out demo/board
	$(BIN)/risenv render bayes --env RISSense --out demo/track.gif

test: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/$(PYTEST)

# Pins each library of pyproject.toml at its lower bound. TORCH=2.13.0 names another torch.
test-lowest:
	$(PYTHON) -m venv $(LOWEST)
	sed -n -e '/^dev = /q' $(if $(TORCH),-e 's/torch>=[0-9.]*/torch>=$(TORCH)/') -e 's/\[distributed\]//' \
		-e 's/^ *\(cluster = \[\)\{0,1\}"\(.*\)>=\([0-9.]*\)".*/\2==\3/p' pyproject.toml >$(LOWEST)/pins.txt
	$(if $(CPU),$(LOWEST)/bin/$(PIP_INSTALL) --constraint $(LOWEST)/pins.txt $(CPU_TORCH))
	$(LOWEST)/bin/$(PIP_INSTALL) --constraint $(LOWEST)/pins.txt --editable '.[dev,cluster]'
	$(LOWEST)/bin/$(PYTEST)

# What tests/benchmarks compares with.
peers: .venv/installed
	$(INSTALL) --editable '.[benchmarks]'
	$(INSTALL) --no-deps deepmimo

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(if $(CPU),$(INSTALL) $(CPU_TORCH))
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(if $(CPU),$(INSTALL) $(CPU_TORCH))
	$(INSTALL) --editable '.[dev,cluster]'
	touch .venv/installed $@
