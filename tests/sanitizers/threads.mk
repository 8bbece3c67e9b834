# The unit tests of the library's concurrent parts, again under ThreadSanitizer.

TSAN_BUILD := $(BUILD)/tsan
TSAN_TESTS := $(patsubst %,$(TSAN_BUILD)/tests/unit/%_test,bitset ledger lock channel)

.PHONY: test-tsan tsan-programs
test: test-tsan
test-programs: tsan-programs

tsan-programs:
	@$(MAKE) --no-print-directory BUILD=$(TSAN_BUILD) CC=clang CFLAGS='-O1 -g' \
	  SANITIZE=-fsanitize=thread $(TSAN_TESTS)

# Older runtimes cannot cope with the address randomization of newer kernels.
test-tsan: tsan-programs
	@set -e; plain=$$(setarch -R true 2>/dev/null && echo setarch -R || true); \
	  for program in $(TSAN_TESTS); do \
	    echo "$$program"; TSAN_OPTIONS=halt_on_error=1 $$plain $$program; done
