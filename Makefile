PYTHON ?= python3
BIN := .venv/bin

FLOORS := build/floors
FLOORS_TESTS := tests/api/test_access.py tests/api/test_callers.py tests/api/test_decide.py tests/api/test_watching.py \
	tests/cli/test_commands.py tests/cli/test_program.py tests/formats/test_stored_formats.py tests/store/test_database.py \
	tests/records/test_csv_files.py tests/records/test_parquet_files.py tests/records/test_workbooks.py

# Modules are compiled when first imported: pip would spend half the install on those that never are.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-floors lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/neuralcb demo

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

# The oldest versions that pyproject.toml allows. Torch, which is gigabytes, and the test tools are borrowed.
test-floors: install
	$(BIN)/python -m venv --clear $(FLOORS)
	sed -n '/^dependencies/,/^]/s/ *"\([^,"]*\)>=\([^,"]*\).*/\1==\2/p' pyproject.toml | grep -v ^torch > $(FLOORS)/floors.txt
	$(FLOORS)/bin/pip install --quiet --no-compile --requirement $(FLOORS)/floors.txt
	$(FLOORS)/bin/pip install --quiet --no-deps --editable .
	$(BIN)/python -c 'import site; print(site.getsitepackages()[0])' > $$(echo $(FLOORS)/lib/*/site-packages)/tools.pth
	$(FLOORS)/bin/python -m pytest $(FLOORS_TESTS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
