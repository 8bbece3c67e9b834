# `make lint` runs every linter; `make format` rewrites C and C++ in the project's style.

project_files = $(shell find .ci alloc_hooks bench bitset include src tests tools -type f \( $(1) \) 2>/dev/null)
C_FILES = $(call project_files,-name '*.[ch]' -o -name '*.cc')
PYTHON_FILES = $(call project_files,-name '*.py')
SHELL_FILES = $(shell grep -lE '^\#!.*\<(ba)?sh\>' $(call project_files,! -name '*.*' -o -name '*.sh'))
TYPED_PYTHON_FILES = $(filter-out tests/%,$(PYTHON_FILES))

.PHONY: lint lint-layers format
lint: lint-layers $(addprefix tidy/,$(filter %.c %.cc,$(C_FILES)))
	clang-format --dry-run --Werror $(C_FILES)
	shellcheck $(SHELL_FILES)
	$(PYTHON) -m flake8 $(PYTHON_FILES)
	$(if $(TYPED_PYTHON_FILES),$(PYTHON) -m mypy --cache-dir $(BUILD)/mypy $(TYPED_PYTHON_FILES))

lint-layers:
	$(PYTHON) tools/scripts/check_layers.py

tidy/%.c: | $(GENERATED_HEADERS)
	@clang-tidy --quiet $*.c -- $(SOURCE_FLAGS) -Iinclude -fno-caret-diagnostics

tidy/%.cc:
	@clang-tidy --quiet $*.cc -- -std=gnu++17 -fsized-deallocation -I. -Iinclude -fno-caret-diagnostics

format:
	clang-format -i $(C_FILES)
