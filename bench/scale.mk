# `make bench-scale` measures a collector that holds 500 processes and is scraped, for ten minutes.

$(BUILD)/bench/scale/worker: $(BUILD)/command/bench/scale/worker.o
	@mkdir -p $(@D)
	$(LINK) -o $@ $^

.PHONY: bench-scale
bench-scale: all $(BUILD)/bench/scale/worker
	$(PYTHON) bench/scale/scale.py $(BUILD)
