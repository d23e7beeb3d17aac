PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test lint e2e bench test-public test-packaging manifests lock

demo: $(READY)
	@$(BIN)/podwright demo $(ARGS)

test: $(READY)
	$(BIN)/pytest $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

e2e: $(READY)
	tests/e2e/lab/run $(BIN)/pytest tests/e2e $(ARGS)

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

test-public: $(READY)
	$(BIN)/pytest tests/public $(ARGS)

test-packaging: $(READY)
	$(BIN)/pytest tests/packaging $(ARGS)

manifests: $(READY)
	$(BIN)/python -m scripts.render_manifests

LOCK := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate
lock: $(READY)
	$(LOCK) --generate-hashes -o requirements.lock $(ARGS)
	$(LOCK) --extra demo --group dev -c requirements.lock -o requirements-dev.lock $(ARGS)

$(READY): pyproject.toml requirements-dev.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.lock -e .
	touch $@
