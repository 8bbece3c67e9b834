# Each tests/fuzz/NAME_fuzz.c is a libFuzzer target. It starts from the inputs in
# tests/fuzz/corpus/NAME/, and takes tests/fuzz/NAME.dict as a dictionary, where those exist.
#
#   make test-fuzz     a short seeded run of each; test-fuzz/NAME runs one
#   make fuzz          FUZZ_SECONDS of each, keeping what it finds; fuzz/NAME runs one
#
# An input that fails is saved as build/fuzz/NAME-crash-*. To repeat it, give it as the argument of
# build/fuzz/tests/fuzz/NAME_fuzz.

FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_RUNS ?= 100000
FUZZ_SECONDS ?= 300
FUZZ_SANITIZE := -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

$(BUILD)/tests/fuzz/%_fuzz: $(BUILD)/command/tests/fuzz/%_fuzz.o $(BUILD)/collector.a $(BUILD)/host.a
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(COLLECTOR_LIBS)

# $(call run_fuzzer,NAME,FOLDER FOR NEW INPUTS)
run_fuzzer = mkdir -p $(2) && $(FUZZ_BUILD)/tests/fuzz/$(1)_fuzz $(2) $(wildcard tests/fuzz/corpus/$(1)) \
  $(addprefix -dict=,$(wildcard tests/fuzz/$(1).dict)) -timeout=20 -artifact_prefix=$(FUZZ_BUILD)/$(1)-

.PHONY: fuzz test-fuzz fuzz-programs
test: test-fuzz
test-programs: fuzz-programs
test-fuzz: $(addprefix test-fuzz/,$(FUZZ_NAMES))
fuzz: $(addprefix fuzz/,$(FUZZ_NAMES))

fuzz-programs:
	@$(MAKE) --no-print-directory BUILD=$(FUZZ_BUILD) CC=clang CFLAGS='-O1 -g' SANITIZE='$(FUZZ_SANITIZE)' \
	  $(FUZZ_NAMES:%=$(FUZZ_BUILD)/tests/fuzz/%_fuzz)

test-fuzz/%: fuzz-programs
	@rm -rf $(FUZZ_BUILD)/scratch/$*
	@$(call run_fuzzer,$*,$(FUZZ_BUILD)/scratch/$*) -seed=1 -runs=$(FUZZ_RUNS) -max_total_time=15 \
	  2>$(FUZZ_BUILD)/$*.log || { tail -n 60 $(FUZZ_BUILD)/$*.log; exit 1; }
	@for name in $$(sed -n 's/.*FUZZ_MUST_REACH(\(.*\)).*/\1/p' tests/fuzz/$*_fuzz.c); do \
	  grep -qx "reached $$name" $(FUZZ_BUILD)/$*.log || { echo "fuzz $*: no input reached $$name"; exit 1; }; \
	done
	@echo "fuzz $*: $$(tail -n 1 $(FUZZ_BUILD)/$*.log)"

fuzz/%: fuzz-programs
	$(call run_fuzzer,$*,$(FUZZ_BUILD)/corpus/$*) -max_total_time=$(FUZZ_SECONDS)
