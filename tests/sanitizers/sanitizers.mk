# End-to-end tests again, with the collector built under ASan and UBSan, and under TSan. The library
# beside it is the ordinary one, since a sanitizer would replace the allocator under test; its
# concurrent parts get TSan through their unit tests.

SANITIZE_asan := -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZE_tsan := -fsanitize=thread
# Those that use the collector's other threads, and for ASan those that press hardest on its input.
TESTS_tsan := dump http push flight outside_faults
TESTS_asan := $(TESTS_tsan) collector_faults listener blind_spots old_recordings
UNIT_TESTS_tsan := $(patsubst %,$(BUILD)/tsan/tests/unit/%_test,bitset ledger lock channel)

# Older runtimes cannot cope with the address randomization of newer kernels.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)
# Into files, since a test may pass whatever its collector says or exits with.
SANITIZER_REPORTS = $(abspath $(BUILD))/$*/reports
SANITIZER_OPTIONS = $(foreach name,ASAN UBSAN TSAN,$(name)_OPTIONS=log_path=$(SANITIZER_REPORTS)/report)

.PHONY: test-asan test-tsan asan-programs tsan-programs
test: test-asan test-tsan
test-programs: asan-programs tsan-programs

asan-programs tsan-programs: %-programs: $(BUILD)/libheapprof.so
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/$* CC=clang CFLAGS='-O1 -g' \
	  SANITIZE='$(SANITIZE_$*)' $(BUILD)/$*/heapprof $(UNIT_TESTS_$*)
	@cp $< $(BUILD)/$*/

test-asan test-tsan: test-%: %-programs
	@set -e; for program in $(UNIT_TESTS_$*); do \
	  echo "$$program"; TSAN_OPTIONS=halt_on_error=1 $(FIXED_ADDRESSES) $$program; done
	@rm -rf $(SANITIZER_REPORTS) && mkdir -m 1777 $(SANITIZER_REPORTS)
	$(SANITIZER_OPTIONS) HEAPPROF_BUILD=$(abspath $(BUILD))/$* $(FIXED_ADDRESSES) \
	  $(PYTEST) $(TESTS_$*:%=tests/e2e/test_%.py); status=$$?; \
	  ! grep -r '' $(SANITIZER_REPORTS) && exit $$status
