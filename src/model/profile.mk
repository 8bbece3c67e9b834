# protoc runs on this machine and writes portable C, so the same rules serve a cross build.
SCHEMAS := $(patsubst src/model/%.proto,$(BUILD)/generated/%.pb-c,$(wildcard src/model/*.proto))
GENERATED_HEADERS += $(SCHEMAS:%=%.h)
COLLECTOR_OBJECTS += $(SCHEMAS:%=%.o)

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: src/model/%.proto \
    | $(BUILD)/dependencies-found
	@mkdir -p $(@D)
	protoc --proto_path=$(<D) --c_out=$(@D) $(<F)

$(BUILD)/generated/%.pb-c.o: $(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h $(BUILD)/flags
	$(COMPILE) -c $< -o $@
