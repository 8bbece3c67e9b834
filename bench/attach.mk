# `make bench-attach` measures the pause of an attach, and the cost of a patched allocator.

.PHONY: bench-attach
bench-attach: all
	bench/attach/measure $(BUILD)
