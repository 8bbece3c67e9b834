# The walker's tests, built once for each way in which a compiler may lay frames out.

STACK_FLAGS_fp := -fno-omit-frame-pointer
STACK_FLAGS_nofp := -fomit-frame-pointer
ifeq ($(ARCH),aarch64)
STACK_FLAGS_fp += -mbranch-protection=none
STACK_FLAGS_nofp += -mbranch-protection=none
STACK_FLAGS_fp-pac := -fno-omit-frame-pointer -mbranch-protection=standard
STACK_FLAGS_nofp-pac := -fomit-frame-pointer -mbranch-protection=standard
endif
STACK_VARIANTS := $(patsubst STACK_FLAGS_%,%,$(filter STACK_FLAGS_%,$(.VARIABLES)))

# qemu has no seccomp.
STACK_TESTS := $(foreach variant,$(STACK_VARIANTS),$(variant)/sound_frames $(variant)/bad_frames \
  $(variant)/trails) nofp/footprint $(if $(EMULATOR),,nofp/system_calls)
STACK_TESTS := $(STACK_TESTS:%=$(BUILD)/stacks/%_test)

# Lazy binding would add the loader's needs to the stack that a walk is measured to use.
define stack_variant
.SECONDARY: $(patsubst tests/stacks/%.c,$(BUILD)/stacks/$(1)/%.o,$(wildcard tests/stacks/*.c))
$(BUILD)/stacks/$(1)/%.o: tests/stacks/%.c $(wildcard tests/stacks/*.h) $(BUILD)/flags \
  | $(BUILD)/dependencies-found
	@mkdir -p $$(@D)
	$$(COMPILE) -O2 $(STACK_FLAGS_$(1)) -c $$< -o $$@

$(BUILD)/stacks/$(1)/%_test: $(addprefix $(BUILD)/stacks/$(1)/,%_test.o chain.o odd_frames.o walks.o) $(BUILD)/host.a
	$$(LINK) -Wl,-z,now -o $$@ $$^ -lcmocka -pthread
endef
$(foreach variant,$(STACK_VARIANTS),$(eval $(call stack_variant,$(variant))))

.PHONY: test-stacks stack-programs
test: test-stacks
test-programs stack-programs: $(STACK_TESTS)

test-stacks: $(STACK_TESTS)
	@set -e; for program in $^; do echo "$$program"; $(EMULATOR) $$program; done

# The stack cache is tested with a copy of the library that also walks each stack that it finds.
$(BUILD)/checked/libheapprof.so: $(LIBRARY_PARTS) $(BUILD)/host/tests/stacks/cache_checker.o
	@mkdir -p $(@D)
	$(LINK_LIBRARY) -Wl,--wrap=stack_cache_find,--wrap=recorder_add

$(BUILD)/checked/heapprof: $(BUILD)/heapprof $(BUILD)/checked/libheapprof.so
	cp $< $@

.PHONY: test-stack-cache
test-stack-cache: $(BUILD)/checked/heapprof
	HEAPPROF_BUILD=$(abspath $(<D)) PYTHONPATH=tests/e2e $(PYTEST) tests/stacks

ifeq ($(EMULATOR),)
test: test-stack-cache
test-programs: $(BUILD)/checked/heapprof
endif
