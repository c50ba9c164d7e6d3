PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Only the modules that are imported get compiled, which needs Python to keep the result.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --editable
# The workers already fill the cores, and OpenMP's idle threads would spin against them.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo tools test test-all lint

demo: $(VENV)/has-piecefit
	$(BIN)/piecefit demo

tools: $(VENV)/has-tools

test: tools
	$(PYTEST) -m "not slow"

test-all: tools
	$(PYTEST)

lint: tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-piecefit: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/has-tools: pyproject.toml | $(BIN)/python
	$(INSTALL) ".[test,lint]"
	touch $@ $(VENV)/has-piecefit
