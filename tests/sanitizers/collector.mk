# The tests that press hardest on the collector, again with it built under ASan and UBSan.
# The library beside it is the ordinary one, since ASan would replace the allocator under test.

ASAN_BUILD := $(BUILD)/asan
ASAN_TESTS := $(addprefix tests/e2e/test_,dump.py collector_faults.py collector_door.py blind_spots.py)
ASAN_LOG := log_path=$(abspath $(ASAN_BUILD))/reports/report

.PHONY: test-asan asan-programs
test: test-asan
test-programs: asan-programs

asan-programs: $(BUILD)/libheapprof.so
	@$(MAKE) --no-print-directory BUILD=$(ASAN_BUILD) CC=clang CFLAGS='-O1 -g' \
	  SANITIZE='-fsanitize=address,undefined -fno-sanitize-recover=all' $(ASAN_BUILD)/heapprof
	@cp $< $(ASAN_BUILD)/

test-asan: asan-programs
	@rm -rf $(ASAN_BUILD)/reports && mkdir -m 1777 $(ASAN_BUILD)/reports
	ASAN_OPTIONS=$(ASAN_LOG) UBSAN_OPTIONS=$(ASAN_LOG) HEAPPROF_BUILD=$(abspath $(ASAN_BUILD)) \
	  $(PYTEST) $(ASAN_TESTS); status=$$?; \
	  ! grep -r '' $(ASAN_BUILD)/reports && exit $$status
