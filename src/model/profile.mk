# protoc-c runs on this machine and writes portable C, so the same rule serves a cross build.
PPROF_SCHEMA := $(BUILD)/generated/profile.pb-c
GENERATED_HEADERS += $(PPROF_SCHEMA).h
COLLECTOR_OBJECTS += $(PPROF_SCHEMA).o

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: src/model/%.proto \
    | $(BUILD)/dependencies-found
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $(<F)

$(PPROF_SCHEMA).o: $(PPROF_SCHEMA).c $(PPROF_SCHEMA).h $(BUILD)/flags
	$(COMPILE) -c $< -o $@
