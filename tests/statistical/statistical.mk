$(BUILD)/tests/statistical/findings_test: \
    $(call objects,command,tests/statistical/simulation.c $(wildcard tests/statistical/*_shapes.c))
$(BUILD)/tests/statistical/answers_test: $(call objects,command,tests/statistical/simulation.c)
