# `make bench-page` times the HTML report of 65,536 stacks in Chromium. OTHER_BUILDS names build
# folders to compare with, such as a release's.

.PHONY: bench-page
bench-page: all
	$(CC) -O2 -g -o $(BUILD)/call_tree tests/programs/call_tree.c
	$(PYTHON) bench/page/page.py $(BUILD)/call_tree $(BUILD) $(OTHER_BUILDS)
