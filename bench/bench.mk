# `make bench` measures what docs/performance.md reports. `make bench PARTS="pairs walker"` runs
# some parts, and `make test-bench` checks in a few seconds that the suite works.

BENCH_PROGRAMS := $(addprefix $(BUILD)/bench/,allocation parts check_profile timed_lock.so)
BENCH_COMMON := $(addprefix $(BUILD)/command/bench/,shim.o depth.o depth_with_fp.o)
BENCH_LINK = $(CXX) $(TARGET_FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o %.a,$^) -lbenchmark -pthread

# The compiler would otherwise drop a malloc whose block is only freed.
$(BUILD)/command/bench/allocation/%.o: CPPFLAGS += -fno-builtin
$(BUILD)/command/bench/depth.o: CPPFLAGS += -fomit-frame-pointer

$(BUILD)/command/bench/depth_with_fp.o: bench/depth.c $(BUILD)/flags | $(BUILD)/dependencies-found
	@mkdir -p $(@D)
	$(COMPILE) -fno-omit-frame-pointer -DAT_DEPTH=at_depth_with_fp -MMD -MP -c $< -o $@

$(BUILD)/command/bench/shim.o: bench/shim.cc $(BUILD)/flags
	@mkdir -p $(@D)
	$(CXX) $(TARGET_FLAGS) -std=gnu++17 -I. -Wall -Wextra $(if $(CI),-Werror) $(CFLAGS) \
	  -MMD -MP -c $< -o $@

$(BUILD)/bench/allocation: $(call objects,command,$(wildcard bench/allocation/*.c)) $(BENCH_COMMON) \
  $(BUILD)/sources
	@mkdir -p $(@D)
	$(BENCH_LINK)

# libunwind comes last, or its _Unwind functions would displace libgcc's.
$(BUILD)/bench/parts: $(call objects,command,$(wildcard bench/parts/*.c)) $(BENCH_COMMON) \
  $(BUILD)/host.a $(BUILD)/collector.a
	@mkdir -p $(@D)
	$(BENCH_LINK) -Wl,--no-as-needed -lc -lgcc_s -lunwind

$(BUILD)/bench/check_profile: $(BUILD)/command/bench/check_profile.o $(BUILD)/collector.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(COLLECTOR_LIBS)

$(BUILD)/bench/timed_lock.so: $(LIBRARY_PARTS) $(BUILD)/host/bench/lock/timed_lock.o
	@mkdir -p $(@D)
	$(LINK_LIBRARY) -Wl,--wrap=lock_acquire,--wrap=lock_release,--wrap=recorder_add

.PHONY: bench test-bench
bench: all $(BENCH_PROGRAMS)
	$(PYTHON) bench/driver/run_suite.py --build $(BUILD) $(PARTS)

test-bench: all $(BENCH_PROGRAMS)
	$(PYTHON) bench/driver/run_suite.py --build $(BUILD) --smoke

ifeq ($(EMULATOR),)
test: test-bench
test-programs: $(BENCH_PROGRAMS)
endif
