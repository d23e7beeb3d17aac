PYTHON ?= python3
WORKERS ?= 3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/ready
TOOL := $(BIN)/python -m scripts.tool

.PHONY: mutate release release-tools github-release
.PHONY: demo test unit lint e2e soak bench test-public test-images test-packaging test-release test-image-python test-lowest manifests lock

demo: $(READY)
	@$(BIN)/podwright demo $(ARGS)

# A file's tests share a control plane, so they stay on one worker. They start podwright many times, and
# Python may be set to write no bytecode by itself.
test: $(READY)
	$(BIN)/python -m compileall -q webhook
	$(BIN)/pytest -n $(WORKERS) --dist loadfile $(ARGS)

unit: $(READY)
	PODWRIGHT_TEST_FORK=1 $(BIN)/pytest -n auto --dist worksteal -m "not cluster" $(ARGS)

mutate: $(READY)
	$(BIN)/python -m scripts.mutate $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	actionlint=$$($(TOOL) actionlint) && shellcheck=$$($(TOOL) shellcheck) && \
	  "$$actionlint" -shellcheck "$$shellcheck" .github/workflows/*.yml

e2e: $(READY)
	tests/e2e/lab/run $(BIN)/pytest tests/e2e $(ARGS)

soak: $(READY)
	$(BIN)/pytest -s --timeout=0 tests/soak $(ARGS)

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

test-public: $(READY)
	$(BIN)/pytest tests/public $(ARGS)

# The builds get no network, and their own mounts and processes.
test-images: $(READY)
	scripts/apt-install buildah busybox-static
	unshare --net --mount --pid --fork --mount-proc --kill-child $(BIN)/python -m tests.images $(ARGS)

test-packaging: $(READY)
	$(BIN)/pytest tests/packaging --ignore=tests/packaging/test_registry.py $(ARGS)

test-release: $(READY)
	scripts/apt-install buildah debootstrap docker-registry
	tests/e2e/lab/build-base
	$(BIN)/pytest tests/packaging/test_registry.py $(ARGS)

# TLS and the standard library differ between Pythons, so this runs on the one that the image has.
test-image-python: $(READY)
	python=$$($(TOOL) python) && set -- PYTHON="$$python" VENV=".cache/$$(basename "$$python")" && \
	  $(MAKE) "$$@" test ARGS=tests/kube/client && $(MAKE) "$$@" demo ARGS=

# The oldest version of each dependency that pyproject.toml allows, on tests that between them use every one.
LOWEST := .cache/lowest
LOWEST_TESTS := tests/cli/test_examples.py tests/cli/test_completion.py tests/cli/test_demo.py tests/reports \
  tests/server/test_http.py tests/server/test_connections.py tests/server/test_server.py \
  tests/server/tls/test_context.py tests/core/rehearsal tests/files/dockerfile/test_dockerfile.py tests/files/sources/test_mentions.py \
  tests/audit/preview/test_preview.py::test_the_patch_applies_to_the_pod tests/audit/test_ending.py tests/zones/report/test_gain.py
test-lowest: $(READY)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/python -m scripts.lower_bounds >$(LOWEST)/bounds.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct \
	  --constraints $(LOWEST)/bounds.txt --build-constraints $(LOWEST)/bounds.txt -e '.[demo]'
	grep -E '^(hypothesis|pytest|pytest-timeout)==' requirements-dev.lock | \
	  $(BIN)/uv pip install --quiet --python $(LOWEST) --constraints $(LOWEST)/bounds.txt -r -
	$(LOWEST)/bin/pytest -k 'not SIGKILL and not fish and not zsh' $(LOWEST_TESTS) $(ARGS)

# Its variables (docs/contributing/release.md) reach the script through the environment.
release: $(READY)
	@$(BIN)/python -m scripts.release

release-tools:
	scripts/apt-install buildah qemu-user-static

github-release:
	gh release create "$${TAG:?name the tag}" "dist/$${TAG#v}"/* --verify-tag --generate-notes $(if $(findstring -,$(TAG)),--prerelease)

manifests: $(READY)
	$(BIN)/python -m scripts.render_manifests

LOCK := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate
lock: $(READY)
	$(LOCK) --generate-hashes -o requirements.lock $(ARGS)
	$(LOCK) --extra demo --group dev -c requirements.lock -o requirements-dev.lock $(ARGS)

$(READY): pyproject.toml requirements-dev.lock
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -r requirements-dev.lock -e .
	touch $@
