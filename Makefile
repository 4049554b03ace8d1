PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin

.PHONY: run test chaos install

run: install
	$(BIN)/constal demo $(if $(PORT),--port $(PORT))

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n 3 --dist loadfile
	TEST_DATABASE=postgresql $(BIN)/pytest -q -n 2 --dist loadfile tests/runs tests/knowledge/test_jobs.py tests/cluster/test_writer.py

chaos: install
	$(BIN)/python -m tests.chaos --runs 10000 --seed $(or $(SEED),1)

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
