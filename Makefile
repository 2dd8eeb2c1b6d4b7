# Each target sets up what it needs in a local virtual environment.
PYTHON ?= python3
BIN := .venv/bin
OLD := .venv-duckdb14
LOWEST := .venv-lowest
PYTEST := -q -n 2 --dist loadgroup -rs

.PHONY: demo check test lint bench test-lowest test-old-duckdb test-wheel

demo: .venv/has-core
	$(BIN)/frametune demo

# tests/conftest.py says which tests are quick.
check: lint
	$(BIN)/pytest $(PYTEST) -m quick

test: .venv/has-test
	$(BIN)/pytest $(PYTEST)

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench ONLY="evaluation sql" runs some of the topics.
bench: .venv/has-test .venv/has-bench
	$(BIN)/python -m benchmarks $(ONLY)

test-lowest: $(LOWEST)/ready
	$(LOWEST)/bin/pytest $(PYTEST) -m quick

# Most BI drivers embed DuckDB 1.4. Once this environment exists, `make test` opens results files with it too.
test-old-duckdb: $(OLD)/ready
	$(OLD)/bin/pytest -q tests/sql tests/metrics -k sql

# The wheel, installed and used outside the checkout, so that sql/ and the report's assets are known to ship.
test-wheel:
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && \
	$(PYTHON) -m venv "$$folder/venv" && \
	"$$folder/venv/bin/pip" wheel -q --no-deps -w "$$folder" . && \
	cd "$$folder" && venv/bin/pip install -q frametune-*.whl && venv/bin/frametune demo

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e . && touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[$*]' && touch $@

$(OLD)/ready:
	$(PYTHON) -m venv $(OLD)
	$(OLD)/bin/pip install -q 'duckdb~=1.4.0' hypothesis polars pyarrow pytest scikit-learn && touch $@

# What users install is held at its floor. The test tools have no floors, so they are the newest that fit.
$(LOWEST)/ready: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install -q uv
	$(LOWEST)/bin/uv pip compile -q -p $(LOWEST) --resolution lowest-direct --no-deps --extra all pyproject.toml -o $(LOWEST)/floors.txt
	$(LOWEST)/bin/uv pip install -q -p $(LOWEST) --compile-bytecode -c $(LOWEST)/floors.txt -e '.[test]' && touch $@
