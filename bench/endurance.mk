# `make bench-outage` times a host whose collector is frozen or killed.
# `make bench-soak` watches the memory of both for ten minutes.

$(BUILD)/bench/endurance/busy_host: $(BUILD)/command/bench/endurance/busy_host.o
	@mkdir -p $(@D)
	$(LINK) -o $@ $^

.PHONY: bench-outage bench-soak
bench-outage bench-soak: bench-%: all $(BUILD)/bench/endurance/busy_host
	$(PYTHON) bench/endurance/endurance.py $* $(BUILD)
