# Targets use the active QIIME 2 environment. Without one, they build a host under .hosts/.
# HOST=stock or HOST=current picks a built host even when an environment is active.
ACTIVE := $(shell command -v qiime)
HOST ?= $(if $(ACTIVE),active,current)
TESTS ?= tests

ifeq ($(HOST),active)
  BIN := $(abspath $(dir $(ACTIVE)))
  INSTALLED := $(BIN)/../.q2-lgtm-$(firstword $(shell pwd | cksum))
else
  BIN := $(CURDIR)/.hosts/$(HOST)/venv/bin
  INSTALLED := .hosts/$(HOST)/installed
  $(INSTALLED): .hosts/$(HOST)/built
  # Where `qiime` caches its commands, so that one host never reads another's.
  export CONDA_PREFIX := $(CURDIR)/.hosts/$(HOST)
endif
export PATH := $(BIN):$(PATH)

.DEFAULT_GOAL := test
.PHONY: test lint pytest demo bench

test: lint pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile $(TESTS)

demo: $(INSTALLED)
	scripts/demo demo

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.speed $(BENCH)

$(INSTALLED): pyproject.toml setup.py
	$(BIN)/python -m pip install -q -e '.[dev]'
	$(BIN)/qiime dev refresh-cache
	touch $@

.hosts/%/built: scripts/build-host
	scripts/build-host $* .hosts/$*
	touch $@
