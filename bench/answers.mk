# `make bench-findings` times the search for findings in 65,000 stacks.
# `make bench-answers` judges real programs, healthy and with a planted leak.

$(BUILD)/bench/findings: $(call objects,command,bench/answers/findings.c \
    tests/statistical/simulation.c tests/statistical/known_shapes.c) $(BUILD)/collector.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(COLLECTOR_LIBS)

.PHONY: bench-findings bench-answers
bench-findings: $(BUILD)/bench/findings
	$<

bench-answers: all
	bench/answers/real_programs $(BUILD) $(PARTS)

test-programs: $(BUILD)/bench/findings
