PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := BIOENSEMBLE_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadfile
PACKAGES := cli features inputs labelling models service system training

# mypy and import-linter do not follow setuptools' package-dir, so they get a tree of links.
LINKS := build/links

.PHONY: install demo test heavy lint docs reference

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install $(PIP_FLAGS) --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/bioensemble demo

test: install
	$(PYTEST)

# The tutorial, a wheel, both pages in a browser, a student and a cut-down `standard`. What is left
# out tries each topology or pooling in turn, and is run by hand when those change.
heavy: install
	$(PYTEST) -m heavy -k "not test_topologies and not every_pooling"

# The manual as a site, in build/docs. A broken link or anchor is an error.
docs: install
	$(BIN)/sphinx-build --fail-on-warning --fresh-env --quiet --doctree-dir build/doctrees docs build/docs

reference: install
	$(BIN)/python docs/generate.py

lint: install
	rm -rf $(LINKS) && mkdir -p $(LINKS)/bioensemble
	ln -s $(addprefix ../../../,$(PACKAGES) $(wildcard api/*.py)) $(LINKS)/bioensemble
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	MYPYPATH=$(LINKS) $(BIN)/mypy -p bioensemble
	PYTHONPATH=$(LINKS) $(BIN)/lint-imports
