# `make test` runs everything; the other targets here run one tier.

PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)

# Each tests/unit/NAME_test.c and tests/statistical/NAME_test.c is one cmocka program.
CMOCKA_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c tests/statistical/*_test.c))

$(BUILD)/tests/%_test: $(BUILD)/command/tests/%_test.o $(BUILD)/collector.a $(BUILD)/host.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(TEST_LIBS) -lcmocka $(COLLECTOR_LIBS) $(HOST_LIBS)

.PHONY: test test-unit test-e2e
test: test-unit test-e2e

test-unit: $(CMOCKA_TESTS)
	@set -e; for program in $^; do echo "$$program"; $(EMULATOR) $$program; done

test-e2e: all
	HEAPPROF_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -q $(PYTEST_FLAGS)

-include $(wildcard tests/*/*.mk)

# All that the tiers need built, so that it can be built in parallel while they run in turn.
.PHONY: test-programs
test-programs: $(CMOCKA_TESTS)
