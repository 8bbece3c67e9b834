# The collector's symbol reader as a filter, which tests/e2e/test_symbols.py compares with addr2line.
$(BUILD)/tests/symbols/resolve: $(BUILD)/command/tests/symbols/resolve.o $(BUILD)/collector.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(COLLECTOR_LIBS)

test-programs test-e2e: $(BUILD)/tests/symbols/resolve
