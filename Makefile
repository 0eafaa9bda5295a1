PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint install benchmark clean

run: install
	$(BIN)/python -m runner matrix.yaml --out tfmatrix-results $(ARGS)

test: .venv/.dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadgroup $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[benchmark]'
	$(BIN)/python -m benchmarks $(ARGS)

install: .venv/.installed

clean: install
	$(BIN)/python -m runner clean

# Debian's Python comes without ensurepip; an outer pip can fill the environment instead.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON.")'
	$(PYTHON) -m venv .venv || ($(PYTHON) -m venv --without-pip .venv && $(PYTHON) -m pip --python $(BIN)/python install pip)

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@$(BIN)/python -m compileall -q runner
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@$(BIN)/python -m compileall -q runner
	@touch $@ .venv/.installed
