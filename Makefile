PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint requirements.lock
# pip would use one core for this. A few packages ship files that are not Python 3.
BYTECODE := $(BIN)/python -m compileall -qq -j0 .venv/lib cli core jobs models rem_store service simulator 2>/dev/null || true
TEST_EXTRAS := dev,aimm,crrm,ray

.PHONY: demo test setup lint lowest lock system-packages

demo: .venv/.ready
	$(BIN)/remora demo

test: .venv/.ready-to-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

setup: .venv/.ready

lint: .venv/.ready-to-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	.ci/types

lowest: .venv/.ready-to-test
	.ci/lowest --numprocesses auto --maxprocesses 4 --dist worksteal

# Pins the newest versions that pyproject.toml allows, but for torch, which is pinned by hand.
lock:
	$(PYTHON) -m venv --clear .lint/lock
	.lint/lock/bin/pip install --quiet $$(grep '^torch==' requirements.lock) --editable '.[$(TEST_EXTRAS)]'
	.lint/lock/bin/pip freeze --exclude-editable | sed 's/+cpu$$//' > requirements.lock

.venv/.ready: pyproject.toml requirements.lock
	@echo "Setting up .venv. The first time takes a few minutes."
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	@$(BYTECODE)
	$(BIN)/remora compile
	touch $@

system-packages:
	@.ci/system-packages

.venv/.ready-to-test: .venv/.ready | system-packages
	$(INSTALL) --editable '.[$(TEST_EXTRAS)]'
	@$(BYTECODE)
	touch $@
