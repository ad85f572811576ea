PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed
TESTABLE := .venv/installed-dev
TIMED := outputs/benchmarks/venv

.PHONY: demo test lint docs benchmark pins

demo: $(READY)
	$(BIN)/meterbook demo

# Some tests need programs on PATH, and skip without them. .ci/run installs those.
# Hundreds of commands are started, so the source is compiled once, even where Python keeps no bytecode by itself.
test: $(TESTABLE)
	$(BIN)/python -m compileall -q lib
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --dist loadgroup

lint: $(TESTABLE)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(TESTABLE)
	PYTHONPATH=tests $(BIN)/python tests/product/test_docs.py

# In a plain install, since papermill loads every cloud client that it finds.
benchmark:
	$(PYTHON) -m venv $(TIMED)
	$(TIMED)/bin/pip install --quiet --constraint constraints.txt --editable .
	for name in start_up monthly follow_ups scale rules queries capacity teams everything; do \
		$(TIMED)/bin/python benchmarks/$$name.py || exit; done

pins: $(TESTABLE)
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

# JupyterLab brings an optional checker of addresses, which takes a second to load in every process that tests start.
$(TESTABLE): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	$(BIN)/pip uninstall --quiet --yes rfc3987-syntax
	touch $@ $(READY)
