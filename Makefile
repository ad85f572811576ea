PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: demo test lint benchmark pins

demo: $(READY)
	$(BIN)/meterbook demo

# The browser tests need Chromium or Chrome on PATH, and skip without it.
test: $(READY)
	$(BIN)/pytest -n auto

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(READY)
	$(BIN)/python benchmarks/monthly.py

pins: $(READY)
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
