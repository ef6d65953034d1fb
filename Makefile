# Every target sets up what it needs: a Python environment in .venv, and system packages.

# Without cached bytecode, every command and server that a test starts compiles Stoker afresh.
unexport PYTHONDONTWRITEBYTECODE

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

# What the tests need beyond `stoker doctor`, as PROGRAM=PACKAGE. PROGRAM may be a path with a *.
TEST_NEEDS := /usr/lib/postgresql/*/bin/initdb=postgresql chromium=chromium firefox-esr=firefox-esr git=git mmdebstrap=mmdebstrap ssh=openssh-client newuidmap=uidmap pebble=pebble

# Where namespaces are not to be had, `make demo CLOUD=sim` rehearses and runs nothing.
CLOUD ?= local

.PHONY: fuzz-parsers coverage model chaos bench demo test test-slow faults lint docs constraints check-suites check-conformance check-adoption check-aws-clients check-keystone fuzz test-account test-openstack compare-heat

demo: .venv/.installed
	@$(if $(filter local,$(CLOUD)),$(BIN)/stoker doctor --fix)
	@test -e demo/web.yaml || $(BIN)/stoker example web demo
	$(BIN)/stoker up demo/web.yaml --cloud $(CLOUD) --yes
	@echo
	@echo "To have the stoker command in this shell:  . $(BIN)/activate"
	@echo "To roll out a new version:                 stoker up demo/web.yaml -p version=2"
	@echo "To remove the demo:                        stoker down web && stoker stop"

# Many tests wait for machines and time-outs, so three workers keep two cores busy.
test test-slow: .venv/.installed-dev
	@set -f; scripts/install-missing $(TEST_NEEDS)
	@$(BIN)/stoker doctor --fix || echo "The tests of local machines cannot run here."
	$(BIN)/pytest -n 3 -m '$(if $(filter test,$@),not )slow' $(PYTEST_ARGS)

# The tests, and then the lines of each file that they ran. See tests/fixtures/measuring.py.
coverage:
	@$(MAKE) --no-print-directory test PYTEST_ARGS="--cov=stoker $(PYTEST_ARGS)"

# Runs the contract suite against your own account, which it bills. See docs/real-clouds.md.
test-account: .venv/.installed-dev
	@test -f "$(ACCOUNT)" || { echo "Name a settings file: make test-account ACCOUNT=FILE" >&2; exit 2; }
	STOKER_TEST_ACCOUNT="$(ACCOUNT)" $(BIN)/pytest tests/clouds/contract/own_account.py --timeout 3600 $(PYTEST_ARGS)

# These run OpenStack's real services, and Heat, on loopback. See docs/openstack.md.
OPENSTACK := .venv/.installed-dev .venv/openstack/.installed
REAL := tests/clouds/real_openstack
ON_OPENSTACK = $(BIN)/python -m tests.clouds.real_openstack.services.run .venv/openstack \
	$(BIN)/pytest --timeout 1800 $(PYTEST_ARGS)

test-openstack: $(OPENSTACK)
	$(ON_OPENSTACK) tests/clouds/contract/own_account.py $(REAL)/stacks.py $(REAL)/own_types.py \
		$(REAL)/callers.py tests/identity/test_keystone.py

compare-heat: $(OPENSTACK)
	$(ON_OPENSTACK) $(REAL)/against_heat.py

# MariaDB's "core" packages have its programs, and no system service.
.venv/openstack/.installed: tests/clouds/real_openstack/install | .venv/.installed-dev
	@scripts/install-missing mariadbd=mariadb-server-core mariadb=mariadb-client-core
	$< $(PYTHON) $(@D)
	@touch $@

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

# Updates between random templates. `make test` runs the first 200 seeds.
model: .venv/.installed-dev
	PYTHONHASHSEED=0 MODEL_SEEDS=$(or $(MODEL_SEEDS),0-10000) $(BIN)/pytest -n auto tests/engine/model

# Three nodes through kills, freezes and database outages. `make test` has a short form.
chaos: .venv/.installed-dev
	@set -f; scripts/install-missing $(TEST_NEEDS)
	$(BIN)/python -m tests.server.cluster.chaos $(CHAOS_ARGS)

# What could take a server down, at full size. Each process gets 900 MiB and 3 minutes of CPU.
faults: .venv/.installed-dev
	prlimit --data=943718400 --cpu=180 $(BIN)/pytest --timeout 600 tests/server/full_size.py \
		tests/server/test_memory_cap.py tests/server/test_connections.py \
		tests/server/test_full_disk.py $(PYTEST_ARGS)

# Checks that CI cannot run. SHARED holds the tools and lists that compare Stoker with Heat.
SHARED ?= ../shared

check-suites: .venv/.installed
	scripts/check-heat-suites $(BIN)/stoker $(SHARED)

check-conformance: .venv/.installed
	@set -e; unset STOKER_URL STOKER_TOKEN; export STOKER_HOME=$$(mktemp -d) STOKER_CLOUD=sim; \
	trap '$(BIN)/stoker stop; rm -rf "$$STOKER_HOME"' EXIT; eval "$$($(BIN)/stoker env)"; \
	$(BIN)/python $(SHARED)/tools/conformance.py "$${OS_AUTH_URL%/v3}/v1/$$OS_PROJECT_ID" \
		$(SHARED)/conformance/cases.jsonl --token "$$OS_TOKEN"

# Moves stacks from a real Heat: from its own, or from HEAT_URL, like https://HOST:8004/v1/PROJECT.
ifdef HEAT_URL
check-adoption: .venv/.installed-dev
	@: "$${HEAT_TOKEN:?give a token for that Heat}"
	$(BIN)/pytest tests/heat/moving.py
else
check-adoption: $(OPENSTACK)
	$(ON_OPENSTACK) tests/heat/moving.py $(REAL)/adopting.py
endif

# Takes the tokens of a real Keystone: of OS_AUTH_URL, or of its own, where it also acts as callers.
ifdef OS_AUTH_URL
check-keystone: .venv/.installed-dev
	CHECK_KEYSTONE_URL=$$OS_AUTH_URL $(BIN)/pytest tests/identity/test_keystone.py
else
check-keystone: $(OPENSTACK)
	$(ON_OPENSTACK) tests/identity/test_keystone.py $(REAL)/callers.py
endif

# The real AWS CLI and CDK. The CLI pins a botocore of its own, so it cannot share .venv.
check-aws-clients: .venv/.installed-dev .venv/aws-clients/.installed
	AWS_CLIENTS=.venv/aws-clients $(BIN)/pytest --timeout 900 tests/aws_clients/real_clients.py $(PYTEST_ARGS)

.venv/aws-clients/.installed: tests/aws_clients/app/package.json | .venv/.installed-dev
	@scripts/install-missing npm=npm
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check awscli==1.46.2
	cp $< $(@D) && cd $(@D) && npm install --no-audit --no-fund
	@touch $@

fuzz: .venv/.installed-dev
	FUZZ_EXAMPLES=200 FUZZ_PHASES=coverage,fuzzing $(BIN)/pytest tests/api/test_openapi.py

# Each parser must give a result or a clear error. The inputs are kept in build/fuzz.
FUZZ_TARGETS ?= template user_data signal query
FUZZ_SECONDS ?= 300
fuzz-parsers: .venv/.installed-dev
	@$(INSTALL) 'atheris>=3,<4'
	set -e; for target in $(FUZZ_TARGETS); do \
		$(BIN)/python -m tests.fuzzing.run $$target -max_total_time=$(FUZZ_SECONDS); done

# OpenTofu and Heat are measured too where BENCH_ARGS names them; see `make bench BENCH_ARGS=-h`.
bench: .venv/.installed
	@$(BIN)/stoker doctor --fix
	$(BIN)/python -m bench $(BENCH_ARGS)

# Rewrites the pages that are generated from the code.
docs: .venv/.installed
	$(BIN)/python -m stoker.cli.reference docs/commands.md
	$(BIN)/python -m stoker.catalog.reference docs/types.md

# Pins the newest versions that pyproject.toml allows.
constraints: | $(BIN)/pip
	@set -e; fresh=$$(mktemp -d); trap 'rm -rf "$$fresh"' EXIT; \
	$(PYTHON) -m venv "$$fresh"; \
	"$$fresh/bin/pip" install --quiet --disable-pip-version-check --no-compile '.[dev]'; \
	"$$fresh/bin/pip" list --disable-pip-version-check --format freeze \
		--exclude stoker --exclude pip --exclude setuptools > "$$fresh/pins"; \
	{ echo '# Written by `make constraints`.'; cat "$$fresh/pins"; } > constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Stoker needs Python 3.11 or later. Name one: make PYTHON=python3.11" >&2; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || \
		scripts/install-missing ensurepip=$(notdir $(PYTHON))-venv
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Stoker into .venv"
	@$(INSTALL) --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Stoker and its test tools into .venv"
	@$(INSTALL) --editable '.[dev]'
	@touch .venv/.installed $@
