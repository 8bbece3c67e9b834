# `make bench-symbols` measures what docs/reference/symbols.md and docs/reference/jit.md report.
$(BUILD)/bench/symbols/code_ranges: $(BUILD)/command/bench/symbols/code_ranges.o $(BUILD)/collector.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(COLLECTOR_LIBS)

.PHONY: bench-symbols
bench-symbols: all $(BUILD)/bench/symbols/code_ranges $(BUILD)/tests/symbols/resolve
	$(BUILD)/bench/symbols/code_ranges
	$(PYTHON) bench/symbols/compare.py $(BUILD)
