# Each target makes the virtual environment if it is missing. They need Python 3.11 or later, and nothing else.

PYTHON ?= python3
# On Linux the usual torch brings gigabytes of CUDA that apcp never uses. To do without, set this to the index
# that PyTorch's installation page gives for CPU.
TORCH_INDEX ?=
# `make bench` simulates a city. For a real one: BENCH="FOLDER --timezone ZONE". Add --quick to leave out the long rows.
BENCH ?=

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest

.PHONY: demo install test test-slow lint bench

demo: .venv/installed
	$(BIN)/apcp demo

install: .venv/installed

test: .venv/installed-dev
	$(PYTEST) --numprocesses 2 --dist loadfile -rs

test-slow: .venv/installed-dev
	$(PYTEST) -m slow -rs

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed $(BENCH)

.venv/installed: pyproject.toml constraints.txt
	@test -d apcp/sql || { echo "This clone has no symbolic links. Use: git clone -c core.symlinks=true"; exit 1; }
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "apcp needs Python 3.11. Try: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@echo "Installing, which takes a few minutes the first time."
	$(INSTALL) $(if $(TORCH_INDEX),--extra-index-url $(TORCH_INDEX)) torch
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[dev,celery]'
	touch $@
