# Each target sets up what it needs in .venv. Choose the interpreter with PYTHON=python3.12.
CHECK := platewise/server/platform_check.py
suits = $(shell $(1) $(CHECK) 2>/dev/null && echo $(1))
PYTHON ?= $(or $(call suits,python3),$(call suits,python3.12),$(call suits,python3.11),python3)
BIN := .venv/bin

# A file's name may hold anything, so it reaches the shell as a variable and never as text.
override PHOTO := $(value PHOTO)
override PHOTOS := $(value PHOTOS)
export PHOTO PHOTOS

.PHONY: run test test-all lint bench

run: .venv/has-serve
ifeq ($(PHOTO),)
	$(BIN)/platewise serve --web-port 8080 $(ARGS)
else
	@$(BIN)/platewise serve --photo "$$PHOTO" --http-port 0 --grpc-port 0 --metrics-port 0 $(ARGS)
endif

test: .venv/has-dev
	$(BIN)/pytest -m "not extra" $(ARGS)

test-all: .venv/has-all-tests
	$(BIN)/pytest $(ARGS)

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/has-bench
	$(BIN)/python -m platewise.loadtest.bench "$$PHOTOS" $(ARGS)

.venv/has-%: pyproject.toml | $(BIN)/tritonserver
	$(BIN)/pip install --editable '.[$*]'
	@touch $@

# The check needs only the standard library, so it comes before gigabytes of downloads.
$(BIN)/tritonserver:
	@$(PYTHON) $(CHECK)
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@printf '#!/bin/sh\nexec "%s" -P -m platewise.server.wheel "$$@"\n' "$(CURDIR)/$(BIN)/python" > $@
	@chmod +x $@

ifneq ($(and $(filter run,$(or $(MAKECMDGOALS),run)),$(PHOTO)),)
ifneq ($(shell test -e '$(subst ','\'',$(PHOTO))' && echo found),found)
$(error There is no photo at $(PHOTO))
endif
endif
ifneq ($(and $(filter bench,$(MAKECMDGOALS)),$(if $(PHOTOS),,missing)),)
$(error Name a folder of real photos: make bench PHOTOS=DIR)
endif
