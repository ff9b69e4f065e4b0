PYTHON ?= python3
BIN := .venv/bin

# Many images set this, and every start then takes seconds more.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint chaos load live

install: .venv/.installed

# The first run compiles what the command imports, so that the next one starts quickly.
.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Turnout needs Python 3.11 or newer: make PYTHON=python3.11")'
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet --constraint constraints.txt uv; }
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable '.[dev]'
	@$(BIN)/turnout --help >/dev/null
	@touch $@

demo: install
	$(BIN)/turnout demo $(ARGS)

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

chaos: install
	$(BIN)/python -m benchmarks.chaos $(ARGS)

load: install
	$(BIN)/python -m benchmarks.load $(ARGS)

live: install
	$(BIN)/python -m tests.live --parts "$(PARTS)" $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
