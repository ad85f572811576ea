PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: demo test lint benchmark pins

demo: $(READY)
	$(BIN)/meterbook demo

# Some tests need programs on PATH, and skip without them. .ci/run installs those.
test: $(READY)
	$(BIN)/pytest -n auto --dist loadgroup

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(READY)
	for name in monthly start_up scale rules queries capacity series teams; do $(BIN)/python benchmarks/$$name.py || exit; done

pins: $(READY)
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
