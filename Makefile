# Needs Python 3.11+, git and make. Whatever else is missing goes into .tools/ and .venv/.

UV := $(or $(shell command -v uv 2>/dev/null),$(CURDIR)/.tools/uv/bin/uv)
RUN := "$(UV)" run --quiet --frozen --all-extras
export UV
export PATH := $(PATH):$(CURDIR)/.tools/bin
# Many images set it, and then each of the tests' processes compiles every dependency again.
unexport PYTHONDONTWRITEBYTECODE

IMAGE ?= preping:0.2.0
BUILDER ?= docker

.PHONY: demo test test-cluster test-kafka-cluster lint format generate record-release image install

demo: install
	@echo '$$ preping build examples/shop'
	@$(RUN) preping build examples/shop
	@echo; echo '$$ preping show shop'
	@$(RUN) preping show shop
	@echo; echo 'To use preping yourself: . .venv/bin/activate'

test: install
	scripts/fetch buf redis-server grpcurl helm=kubernetes-helm prometheus node=nodejs npm=nodejs
	scripts/fetch-promtool
	scripts/fetch-kafka
	$(RUN) pytest --numprocesses 3 --dist worksteal

test-cluster: install
	$(RUN) tests/cluster/run

test-kafka-cluster: install
	scripts/fetch redis-server
	scripts/fetch-kafka
	$(RUN) pytest tests/services/three_brokers.py

image:
	$(BUILDER) build --tag $(IMAGE) $(if $(BASE),--build-arg BASE=$(BASE)) .

lint: install node_modules/.package-lock.json
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports
	node_modules/.bin/eslint --max-warnings 0 src tests/proxy eslint.config.mjs
	scripts/fetch buf
	buf lint
	for release in tests/fixtures/release-*; do buf breaking --against "$$release/proto.binpb" || exit; done
	@fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(RUN) scripts/generate "$$fresh" && \
		diff -r -x __pycache__ "$$fresh/preping/v1" src/preping/v1 || { echo 'Run: make generate'; exit 1; }

node_modules/.package-lock.json: package-lock.json
	scripts/fetch node=nodejs npm=nodejs
	npm ci --silent --ignore-scripts

format: install
	$(RUN) ruff check --fix-only
	$(RUN) ruff format

generate: install
	$(RUN) scripts/generate

record-release: install
	scripts/fetch buf redis-server
	scripts/fetch-kafka
	$(RUN) scripts/record-release

install:
	@test -x "$(UV)" || scripts/get-uv
	@"$(UV)" sync --locked --all-extras
