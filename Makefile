# docs/contributor/development.md describes these targets. They keep to GNU make 3.81 and POSIX tools, as on macOS.

BIN := .venv/bin
LOCK := requirements.lock
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --constraint $(LOCK)
UV := $(BIN)/python -m uv --quiet --system-certs
UV_INSTALL := $(UV) pip install --python $(BIN)/python
INSTALL_PROGRAMS := PYTHONPATH=. $(BIN)/python .ci/install_programs.py
GENERATED := service/baccarat/v1
OPENAPI := service/baccarat/web/openapi.json
# Generated code refuses an older grpcio or protobuf than its generator's, so this one is that of their floors.
GENERATOR := grpcio-tools==1.76.0
FLOORS := .venv/floors
NODE := tests/interop/node
WITH_TOOLS := PATH="$(CURDIR)/.tools/bin:$$PATH"
APART := interop browser other_browsers deploy faults shards
QUICK := game evidence machine house outbound client frozen
ON_CITUS := shards house cli api faults/wallet/test_races.py
QUICK_TEST_TOOLS := hypothesis|packaging|psutil|pytest|pytest-asyncio|pytest-xdist|pyyaml|rfc8785
TSC := $(WITH_TOOLS) $(NODE)/node_modules/.bin/tsc

# Tried in turn, since python3 on macOS is often older than another that is installed beside it.
PYTHON ?= python3 python3.14 python3.13 python3.12 python3.11
WORKERS ?= 2
# Python's images set this, and every process that a test starts would then compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: lint lint-python format generate check-generated sdk samples lock lock-node
.PHONY: help run check test test-quick test-floors test-interop test-browser test-deploy test-faults test-shards soak bench
.PHONY: test-other-browsers install install-dev test-programs ci-programs node-programs typescript-client
.NOTPARALLEL:

help:
	@echo 'make run           install and serve the demo'
	@echo 'make check         lint the Python and run the quick tests, before each commit'
	@echo 'make test          run the tests, installing PostgreSQL if it is missing'
	@echo 'make test-quick    run only the quick tests'
	@echo 'make test-floors   run the quick tests with the oldest dependencies that pyproject.toml allows'
	@echo 'make test-interop  run the tests that need outside clients, installing them'
	@echo 'make test-browser  run the tests of the pages, installing Chromium if it is missing'
	@echo 'make test-other-browsers  play in Firefox and WebKit, installing them'
	@echo 'make test-deploy   test the chart, the alerts and the image, installing Kubernetes, Helm and buildah'
	@echo 'make test-faults   play through crashes and failovers, installing PgBouncer if it is missing'
	@echo 'make soak          the same at length'
	@echo 'make test-shards   run the behaviour and fault tests on the Citus that is installed'
	@echo 'make bench         measure throughput and latency'
	@echo 'make lint          check style, types, imports, the API and the generated code'
	@echo 'make format        format the code and sort its imports'
	@echo 'make generate      rebuild $(GENERATED) and openapi.json from proto/'
	@echo 'make sdk           pack the npm package baccarat-client into dist/'
	@echo 'make samples       play the sample rounds in docs/examples again'
	@echo 'make lock          rebuild $(LOCK) from pyproject.toml'
	@echo 'make lock-node     rebuild each package-lock.json from its package.json'

run: install
	@$(BIN)/baccarat serve --demo $(ARGS)

check: lint-python test-quick

test-quick: test-programs
	$(BIN)/pytest -n $(WORKERS) -m 'not slow' $(QUICK:%=tests/%) $(ARGS)

test: test-programs
	$(BIN)/pytest -n $(WORKERS) $(APART:%=--ignore=tests/%) $(ARGS)

test-floors: test-programs
	$(UV) venv --clear --python $(BIN)/python $(FLOORS)
	$(UV) pip install --python $(FLOORS) --resolution lowest-direct --editable '.[simulate]' \
		$$(grep -E '^($(QUICK_TEST_TOOLS))==[0-9.]+$$' $(LOCK))
	$(FLOORS)/bin/pytest -n $(WORKERS) -m 'not slow' $(or $(ARGS),$(QUICK:%=tests/%))

test-interop: install-dev typescript-client
	@$(INSTALL_PROGRAMS) test test-interop
	$(BIN)/pytest $(or $(ARGS),tests/interop)

test-browser: node-programs $(NODE)/node_modules/.installed
	@$(INSTALL_PROGRAMS) test-browser
	$(BIN)/pytest $(or $(ARGS),tests/browser)

test-other-browsers: install-dev
	@$(UV_INSTALL) --constraint $(LOCK) --group other-browsers
	@$(INSTALL_PROGRAMS) test-other-browsers
	xvfb-run --auto-servernum --server-args='-screen 0 1600x1000x24' $(BIN)/pytest $(or $(ARGS),tests/other_browsers)

test-deploy: install-dev
	@$(INSTALL_PROGRAMS) test test-deploy
	$(BIN)/pytest -n $(WORKERS) --dist worksteal $(or $(ARGS),tests/deploy)

test-faults: install-dev
	@$(INSTALL_PROGRAMS) test test-faults
	$(BIN)/pytest -n $(WORKERS) --dist loadfile $(or $(ARGS),tests/faults)

test-shards: test-programs
	$(BIN)/pytest -n $(WORKERS) --dist loadfile --citus $(or $(ARGS),$(ON_CITUS:%=tests/%))

soak: install-dev
	@$(INSTALL_PROGRAMS) test test-faults
	$(BIN)/python -m tests.faults.soak $(ARGS)

bench: test-programs node-programs
	$(BIN)/python -m tests.bench $(ARGS)

lint-python: install-dev check-generated
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lint: lint-python typescript-client
	@$(INSTALL_PROGRAMS) lint
	$(WITH_TOOLS) buf lint proto
	$(TSC) -p $(NODE)/tsconfig.examples.json
	$(TSC) -p tests/browser/tsconfig.json

format: install-dev
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

# Leaves fresh code in $fresh, and $out/openapi.json. Both are deleted when the recipe's shell exits.
GENERATE = out=$$(mktemp -d) && trap 'rm -rf "$$out"' EXIT && fresh="$$out/baccarat/v1" && \
	PYTHONPATH=.venv/generator $(BIN)/python -m grpc_tools.protoc --proto_path=proto \
		--plugin=$(BIN)/protoc-gen-mypy --plugin=$(BIN)/protoc-gen-mypy_grpc \
		--python_out="$$out" --grpc_python_out="$$out" \
		--mypy_out=quiet:"$$out" --mypy_grpc_out=quiet:"$$out" \
		--include_imports --include_source_info --descriptor_set_out="$$out/descriptors" \
		proto/baccarat/v1/*.proto && \
	$(BIN)/python -m tests.support.openapi <"$$out/descriptors" >"$$out/openapi.json"

generate: install-dev
	@$(GENERATE) && rm -f $(GENERATED)/*_pb2* && cp "$$fresh"/* $(GENERATED) && cp "$$out/openapi.json" $(OPENAPI)

check-generated: install-dev
	@$(GENERATE) && { diff -r -q -x __init__.py -x __pycache__ "$$fresh" $(GENERATED) && \
		diff -q "$$out/openapi.json" $(OPENAPI) || { echo 'What is generated does not match proto/: run `make generate`.' >&2; exit 1; }; }

typescript-client: node-programs $(NODE)/dist/.built

# Compiling is also the client's type check. googleapis-common-protos ships the source of an error's details.
$(NODE)/dist/.built: $(NODE)/node_modules/.installed $(wildcard proto/*/*/* $(NODE)/*.ts $(NODE)/*.json $(NODE)/*.yaml)
	@mkdir -p $(NODE)/googleapis/google/rpc
	@cp .venv/lib/python*/site-packages/google/rpc/error_details.proto $(NODE)/googleapis/google/rpc
	cd $(NODE) && $(WITH_TOOLS) buf generate --clean && $(WITH_TOOLS) buf generate googleapis
	$(TSC) -p $(NODE)
	@touch $@

sdk: node-programs $(NODE)/node_modules/.installed
	@$(BIN)/python -m tests.support.sdk dist

samples: install-dev
	PYTHONPATH=. $(BIN)/python docs/examples/make_samples.py docs/examples/samples

# Needs only uv, because nothing else can be installed while the lock disagrees with pyproject.toml.
lock: | $(BIN)/pip
	@$(PIP_INSTALL) uv
	$(BIN)/uv pip compile pyproject.toml --quiet --system-certs --extra dev --group other-browsers \
		--universal --python-version 3.11 --no-header --no-annotate --output-file $(LOCK) $(ARGS)

# npm has a setting that keeps download addresses out of the lock, but none for funding links.
lock-node: node-programs
	for project in $(NODE) docs/examples/react; do \
		(cd $$project && $(WITH_TOOLS) npm install --package-lock-only && \
			$(WITH_TOOLS) node "$(CURDIR)/$(NODE)/tidy-lock.js") || exit; \
	done

install: .venv/installed
install-dev: .venv/installed-dev

.venv/installed: pyproject.toml $(LOCK) | $(BIN)/pip
	@echo 'Installing baccarat into .venv'
	@$(PIP_INSTALL) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml $(LOCK) | $(BIN)/pip
	@echo 'Installing baccarat and its development tools into .venv'
	@$(PIP_INSTALL) uv
	@$(UV_INSTALL) --constraint $(LOCK) --editable '.[dev]'
	@$(UV_INSTALL) --no-deps --target .venv/generator $(GENERATOR)
	@touch $@ .venv/installed

test-programs: install-dev
	@$(INSTALL_PROGRAMS) test

ci-programs: typescript-client
	@$(INSTALL_PROGRAMS) test-faults test-browser test-deploy test-interop

node-programs: install-dev
	@$(INSTALL_PROGRAMS) node-programs

$(NODE)/node_modules/.installed: $(NODE)/package.json $(NODE)/package-lock.json | node-programs
	cd $(NODE) && $(WITH_TOOLS) npm ci
	@touch $@

$(BIN)/pip:
	@for python in $(PYTHON); do \
		if "$$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then \
			exec "$$python" -m venv .venv; \
		fi; \
	done; \
	echo 'baccarat needs Python 3.11 or later, and found none among: $(PYTHON)' >&2; \
	echo 'Install one, or name it: make $(MAKECMDGOALS) PYTHON=/path/to/python' >&2; \
	exit 1
