# `make test` runs every tier but test-cpython; the other targets here run one tier.

PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)

# The end-to-end tests mostly wait. A file's tests stay together, since they share costly fixtures.
TEST_JOBS ?= 4
PYTEST = $(PYTHON) -m pytest -q -n $(TEST_JOBS) --dist loadfile $(PYTEST_FLAGS)

# Never an empty list, which would make every file secondary and so hide a deleted header.
.SECONDARY: $(BUILD)/dependencies-found $(call objects,command,$(wildcard tests/*/*.c))

# Each tests/unit/NAME_test.c and tests/statistical/NAME_test.c is one cmocka program.
CMOCKA_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c tests/statistical/*_test.c))

$(BUILD)/tests/%_test: $(BUILD)/command/tests/%_test.o $(BUILD)/collector.a $(BUILD)/host.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(TEST_LIBS) -lcmocka $(COLLECTOR_LIBS)

.PHONY: test test-unit test-e2e
test: test-unit test-e2e

test-unit: $(CMOCKA_TESTS)
	@set -e; for program in $^; do echo "$$program"; $(EMULATOR) $$program; done

test-e2e: all
	HEAPPROF_BUILD=$(abspath $(BUILD)) $(PYTEST)

# CPython's own tests, profiled. They take minutes and have deadlines of their own, so `test` leaves
# them out.
CPYTHON_TESTS ?= test_threading test_fork1 test_gc test_ctypes test_asyncio
.PHONY: test-cpython
test-cpython: all
	$(BUILD)/heapprof run -f -i 4k -o $(BUILD)/cpython-profile -- $(PYTHON) -m test $(CPYTHON_TESTS)

-include $(wildcard tests/*/*.mk)

# All that the tiers need built, so that it can be built in parallel while they run in turn.
.PHONY: test-programs
test-programs: $(CMOCKA_TESTS)
