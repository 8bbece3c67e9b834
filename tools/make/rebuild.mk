# Make compares only the times of files, so two files stand for what else a result depends on.
# Every object depends on $(BUILD)/flags, and every link of a set of sources on $(BUILD)/sources.
# Include this last, once all flags are known.

# -Werror changes no output.
BUILT_WITH_flags := $(filter-out -Werror,$(COMPILE) $(HOST_FLAGS) $(HOOK_FLAGS) $(LINK) \
  $(COLLECTOR_LIBS) $(CXX) $(AR))
BUILT_WITH_sources := $(sort $(HOST_SOURCES) $(HOOK_SOURCES) $(COLLECTOR_SOURCES) $(TOOL_SOURCES) \
  $(wildcard bench/*/*.c))

# The makefiles hold the flags of single targets.
$(BUILD)/flags: $(MAKEFILE_LIST)

.PHONY: changed
ifneq ($(shell cat $(BUILD)/flags 2>/dev/null),$(BUILT_WITH_flags))
$(BUILD)/flags: changed
endif
ifneq ($(shell cat $(BUILD)/sources 2>/dev/null),$(BUILT_WITH_sources))
$(BUILD)/sources: changed
endif

$(BUILD)/flags $(BUILD)/sources:
	@mkdir -p $(@D)
	@printf '%s\n' '$(subst ','\'',$(BUILT_WITH_$(@F)))' >$@
