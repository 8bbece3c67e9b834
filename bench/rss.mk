# `make bench-rss` measures the hooks on mappings and threads, and the reading of resident pages.

$(BUILD)/bench/rss/%: $(BUILD)/command/bench/rss/%.o
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -pthread

.PHONY: bench-rss
bench-rss: all $(BUILD)/bench/rss/calls $(BUILD)/bench/rss/resident
	$(PYTHON) bench/rss/rss.py $(BUILD)
