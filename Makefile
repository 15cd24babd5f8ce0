# A version, which uv finds or downloads, or the path of an interpreter.
PYTHON ?= $(shell cat .python-version)
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
UV := $(abspath .venv-uv)/bin/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode

export GREENCAST_DATA ?= $(abspath $(wildcard ../shared/data))
export GREENCAST_CORPUS ?= $(abspath $(wildcard ../shared/corpus))
export GREENCAST_PROFILE := $(or $(PROFILE),$(GREENCAST_PROFILE))
export GREENCAST_SOURCE := $(or $(DATA),$(GREENCAST_SOURCE))
export GREENCAST_SCHEDULER := $(or $(SCHEDULER),$(GREENCAST_SCHEDULER))
# Unexpanded, since a file's name may hold a dollar sign.
export GREENCAST_FILE := $(or $(value FILE),$(value GREENCAST_FILE))
export GREENCAST_TARGETS := $(or $(value TARGETS),$(value GREENCAST_TARGETS))
export GREENCAST_INPUTS := $(or $(value INPUTS),$(value GREENCAST_INPUTS))
export GREENCAST_READ := $(or $(value READ),$(value GREENCAST_READ))
unexport FILE TARGETS INPUTS READ
# The python3 kernel is this environment's, even if the user has installed one of that name.
export JUPYTER_PREFER_ENV_PATH := 1

.PHONY: help install reproduce test lint lab publish pretrain check-install bench-search bench-optimisers bench-papers bench-forecast bench-alerts bench-reader bench-leaderboard bench-scale pins

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-18s %s\n", $$1, $$2}' Makefile
	@echo "  Options: PROFILE=quick|default|paper  DATA=real|simulated  SCHEDULER=tcp://host:8786"
	@echo "  On your own data: FILE='a.csv b.csv'  TARGETS=temperature,co2  INPUTS=radiation  READ='--unit F'"

install: $(VENV)/pyvenv.cfg | $(UV) ## Install the command and the package, with the train extra, into .venv
	@$(INSTALL) --python $(BIN)/python --constraint constraints.txt --editable '.[train]'
	@echo "Installed. To use it in a shell, run: source $(VENV)/bin/activate"

reproduce: $(VENV)/ready ## Run every notebook into outputs/runs/
	@$(BIN)/python -m greencast.workspace reproduce

test: lint ## Run ruff, mypy, pytest and nbval
	rm -rf outputs/runs/test
	GREENCAST_PROFILE=quick GREENCAST_SOURCE=simulated GREENCAST_SCHEDULER= GREENCAST_RUNS="$(CURDIR)/outputs/runs/test" \
		GREENCAST_FILE= GREENCAST_TARGETS= GREENCAST_INPUTS= GREENCAST_READ= \
		$(BIN)/pytest -q -n 2 --dist loadscope --nbval-lax notebooks tests

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: $(VENV)/ready ## Open JupyterLab
	$(BIN)/jupyter lab --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate \
		--FileContentsManager.pre_save_hook=greencast.workspace.jupyter_hooks.prepare_notebook_for_saving $(LAB_OPTIONS)

publish: $(VENV)/ready ## Copy a real run's results into outputs/ and notebooks/
	@$(BIN)/python -m greencast.workspace publish

pretrain: $(VENV)/ready ## Train the forecaster's network; about an hour, and it resumes
	TF_CPP_MIN_LOG_LEVEL=3 MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=1000000000 \
		$(BIN)/python -m training.pretrain $(OPTIONS)

check-install: $(VENV)/ready ## Check make install, a wheel and a git install, outside the checkout
	UV=$(UV) PYTHON=$(BIN)/python bash .ci/check-install

bench-search: $(VENV)/search-peers ## Time the search against pyswarms and Optuna (80 minutes a seed; it resumes)
	$(BIN)/python -m benchmarks.search.timing $(OPTIONS)

bench-optimisers: $(VENV)/ready ## Compare the optimisers on the LSTM with every trial trained in full (90 minutes; it resumes)
	$(BIN)/python -m benchmarks.search.optimisers $(OPTIONS)

bench-papers: $(VENV)/ready ## Run both papers' studies on every long enough site of the corpus (it resumes)
	$(BIN)/python -m benchmarks.papers $(OPTIONS)

bench-forecast: $(VENV)/ready .venv-peers/ready ## Score the forecast against Chronos-2, NHITS and mlforecast
	$(BIN)/python -m benchmarks.forecast.run --peers .venv-peers/bin/python $(OPTIONS)

bench-leaderboard: .venv-torch/ready ## Rank every model on the corpus, and write the README's table (90 minutes; it resumes)
	.venv-torch/bin/python -m benchmarks.leaderboard $(OPTIONS)

bench-alerts: $(VENV)/ready ## Replay a month of hourly runs on the test sites, and score the messages
	$(BIN)/python -m benchmarks.alerts $(OPTIONS)

bench-reader: $(VENV)/ready ## Score the reader on generated exports and real layouts, and time it against pandas
	$(BIN)/python -m benchmarks.reader.run $(OPTIONS)

bench-scale: $(VENV)/ready ## Time commands and functions on small, typical and large inputs
	$(BIN)/python benchmarks/scale.py $(OPTIONS)

pins: $(UV) ## Rewrite constraints.txt with the latest releases that pyproject.toml allows
	$(UV) pip compile --quiet pyproject.toml --extra test --extra bench --universal --upgrade --python $(PYTHON) \
		--no-header --no-annotate --output-file constraints.txt

$(UV):
	@python3 -m venv .venv-uv
	@.venv-uv/bin/pip install --quiet --disable-pip-version-check uv

$(VENV)/pyvenv.cfg: .python-version | $(UV)
	@echo "Setting up $(VENV)" >&2
	@$(UV) venv --quiet --clear --seed --python $(PYTHON) $(VENV)

$(VENV)/ready: $(VENV)/pyvenv.cfg pyproject.toml constraints.txt | $(UV)
	@$(INSTALL) --python $(BIN)/python --constraint constraints.txt --editable '.[test]'
	@touch $@

$(VENV)/search-peers: $(VENV)/ready
	@$(INSTALL) --python $(BIN)/python --constraint constraints.txt --editable '.[bench]'
	@touch $@

# PyTorch takes gigabytes, so it stays out of the main environment.
.venv-torch/ready: pyproject.toml constraints.txt .python-version | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) .venv-torch
	$(INSTALL) --python .venv-torch/bin/python --constraint constraints.txt --editable '.[research,cluster,chronos,neuralforecast]'
	@touch $@

.venv-peers/ready: benchmarks/forecast/requirements.txt .python-version | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) .venv-peers
	$(INSTALL) --python .venv-peers/bin/python --requirement $<
	@touch $@
