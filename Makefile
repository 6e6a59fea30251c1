PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile
METADATA := pyproject.toml constraints.txt $(wildcard plugins/*/pyproject.toml)
# The other plugins come with the core.
SEPARATE := prm_dopamine prm_robometer prm_embedding prm_vlm cases_folders runner_ray report_trackers

.PHONY: demo install test quick lint lowest lowest-core lowest-judges bytecode gpu-check wheels

demo: .venv/.demo
	@$(BIN)/python examples/demo/run.py

install: .venv/.all

test: .venv/.dev bytecode
	.ci/install-browsers
	$(PYTEST)

quick: .venv/.dev bytecode
	$(PYTEST) -m "not slow and not browser"

lint: .venv/.dev node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	.ci/lint-js

lowest: lowest-core lowest-judges

lowest-core: bytecode
	PYTHON=$(PYTHON) .ci/lowest core

lowest-judges: .venv/.dev bytecode
	PYTHON=$(PYTHON) .ci/lowest judges

# The tests start many processes. Where Python may write no bytecode, each would compile the source.
bytecode: | $(BIN)/python
	$(BIN)/python -m compileall -q --invalidation-mode checked-hash core libraries plugins

gpu-check: .venv/.dev
	HF_HUB_OFFLINE=1 $(BIN)/python -m benchmarks.gpu

wheels: .venv/.dev
	for project in . $(addprefix plugins/,$(SEPARATE)); do \
		$(BIN)/python -m build --wheel --no-isolation --outdir dist $$project || exit; \
	done

$(BIN)/python:
	$(PYTHON) -m venv .venv

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

.venv/.demo: $(METADATA) | $(BIN)/python
	@echo "Installing into .venv. PyTorch is large, so this takes a few minutes."
	$(INSTALL) --editable plugins/prm_embedding --editable plugins/cases_folders
	touch $@

.venv/.all: $(METADATA) | $(BIN)/python
	$(INSTALL) $(addprefix --editable plugins/,$(SEPARATE))
	touch $@ .venv/.demo

.venv/.dev: requirements-dev.txt .venv/.all
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --requirement $<
	touch $@
