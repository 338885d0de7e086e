PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint wheel installs api bench

demo: $(VENV)/.product
	$(BIN)/weighup demo

test: lint
	$(BIN)/pytest -q -n auto --dist loadfile

lint: $(VENV)/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel:
	PYTHON=$(PYTHON) .ci/wheel

installs:
	PYTHON=$(PYTHON) .ci/installs

api: $(VENV)/.product
	$(BIN)/python docs/api.py > docs/api.md

# Every topic, or some: make bench TOPICS="logistic commands"
# Its sources are compiled first, as pip has done for the peers' and does for an installed weighup.
bench: $(VENV)/.peers
	$(BIN)/python -m compileall -q src
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(TOPICS)

$(VENV)/.product: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.peers: $(VENV)/.%: $(VENV)/.product
	$(BIN)/python -m pip install --quiet --editable ".[all]" --group $*
	touch $@
