# Every target sets up what it needs inside this checkout.
PYTHON ?= python3
BIN := .venv/bin
export PIP_CACHE_DIR := $(CURDIR)/.cache/pip
export UV_CACHE_DIR := $(CURDIR)/.cache/uv

.PHONY: demo quick test test-all test-editor vscode reference lint screenshots benchmarks

demo: .venv/installed
	@test -t 0 -a -t 1 || set -- --format text; $(BIN)/pbdebug demo "$$@"; status=$$?; test $$status -eq 0 -o $$status -eq 10 -o $$status -eq 130

quick: .venv/installed-dev
	$(BIN)/pytest -q tests/quick

test: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist worksteal -m "not matrix and not node"

test-all: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist worksteal -m "not node"

test-editor: .venv/installed-dev .cache/node/installed
	$(BIN)/pytest -q -m node

vscode: .cache/node/installed
	mkdir -p dist
	cd editors/vscode && ../../.cache/node/node_modules/.bin/vsce package --no-dependencies --allow-missing-repository --skip-license --out ../../dist/pbdebug.vsix

reference: .venv/installed-dev
	$(BIN)/python docs/reference.py > docs/reference.md
	$(BIN)/python docs/patches.py > docs/patches.md

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy pbdebug
	$(BIN)/lint-imports

screenshots: .venv/installed-dev
	$(BIN)/python screenshots/make.py

benchmarks: .venv/installed-dev
	$(BIN)/python benchmarks/run.py

.cache/node/installed:
	mkdir -p .cache/node
	npm install --silent --no-save --no-audit --no-fund --prefix .cache/node @vscode/debugadapter-testsupport@1.68 @vscode/vsce@3
	@touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pbdebug needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed
