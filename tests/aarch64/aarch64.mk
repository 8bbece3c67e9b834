# `make test-aarch64` cross-builds, and runs the unit tests, the stack tests and the hosts under
# qemu. On an aarch64 machine there is no such tier, since all the others run natively.

.PHONY: test-aarch64 aarch64-programs emulated-programs test-emulated

ifneq ($(ARCH),aarch64)

AARCH64_MAKE = $(MAKE) --no-print-directory ARCH=aarch64 BUILD=build/aarch64 CC=aarch64-linux-gnu-gcc

test: test-aarch64
test-programs: aarch64-programs

# Where the cross tools or apt's arm64 packages are not to be had, only CI insists.
aarch64-programs:
	+@if $(AARCH64_MAKE) build/aarch64/sysroot-found; then $(AARCH64_MAKE) emulated-programs; \
	  else test -z "$(CI)"; fi

test-aarch64: all aarch64-programs
	+@if test -f build/aarch64/sysroot-found; then \
	  HEAPPROF_BUILD=$(abspath $(BUILD)) $(AARCH64_MAKE) test-emulated; \
	  else echo "test-aarch64: skipped, for the reason above"; fi

else

# Unit tests that need what qemu lacks (seccomp, exec of an aarch64 program, pagemap) go here.
NOT_EMULATED := residency
EMULATED_TESTS = $(filter-out $(NOT_EMULATED:%=$(BUILD)/tests/unit/%_test),\
  $(filter $(BUILD)/tests/unit/%,$(CMOCKA_TESTS)))

emulated-programs: all $(EMULATED_TESTS) stack-programs

test-emulated: emulated-programs test-stacks
	@set -e; for program in $(EMULATED_TESTS); do echo "$$program"; $(EMULATOR) $$program; done
	AARCH64_BUILD=$(abspath $(BUILD)) AARCH64_SYSROOT=$(SYSROOT) AARCH64_EMULATOR='$(EMULATOR)' \
	  PYTHONPATH=tests/e2e $(PYTHON) -m pytest -q $(PYTEST_FLAGS) tests/aarch64

endif
