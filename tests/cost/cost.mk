# Parts of the collector, whose instructions tests/e2e/test_collector_cost.py counts.
$(BUILD)/tests/cost/work: $(BUILD)/command/tests/cost/work.o $(BUILD)/collector.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(COLLECTOR_LIBS)

test-programs test-e2e: $(BUILD)/tests/cost/work
