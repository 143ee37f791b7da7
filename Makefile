PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: build demo test lint test-live soak bench wheels clean

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

build: $(VENV)/installed
	$(BIN)/python build.py

demo: build
	$(BIN)/python examples/demo/demo.py

lint: $(VENV)/installed-dev build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

test: lint
	sh tests/system-packages.sh
	$(BIN)/nodwyn test scheme/tests examples/strategies
	$(BIN)/pytest --numprocesses auto --dist worksteal -ra

test-live: $(VENV)/installed-dev build
	$(BIN)/pip install --quiet --editable '.[live]'
	$(BIN)/pytest tests/live -ra

soak: $(VENV)/installed-dev build
	$(BIN)/pip install --quiet --editable '.[soak]'
	$(BIN)/pytest tests/soak --numprocesses auto -ra

bench: $(VENV)/installed-dev build
	$(BIN)/python bench/run.py

wheels: $(VENV)/installed
	$(BIN)/pip install --quiet --editable '.[release]'
	PATH="$(abspath $(BIN)):$$PATH" .ci/wheels dist x86_64 aarch64

clean:
	rm -rf $(VENV) .build dist nodwyn/interpreter/_built
