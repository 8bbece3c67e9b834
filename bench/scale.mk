# `make bench-scale` measures a collector that holds 50 and then 500 processes while it is scraped.

$(BUILD)/bench/scale/worker: $(BUILD)/command/bench/scale/worker.o
	@mkdir -p $(@D)
	$(LINK) -o $@ $^

.PHONY: bench-scale
bench-scale: all $(BUILD)/bench/scale/worker
	$(PYTHON) bench/scale/scale.py $(BUILD)
