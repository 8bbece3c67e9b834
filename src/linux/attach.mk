# Attaching is built only for the architecture on which it can be tested.
ATTACH_OBJECTS := $(BUILD)/command/src/linux/attach/%
NO_ATTACH_OBJECT := $(BUILD)/command/src/linux/attach/unsupported.o
ifeq ($(ARCH),x86_64)
COLLECTOR_OBJECTS := $(filter-out $(NO_ATTACH_OBJECT),$(COLLECTOR_OBJECTS))
else
COLLECTOR_OBJECTS := $(filter-out $(ATTACH_OBJECTS),$(COLLECTOR_OBJECTS)) $(NO_ATTACH_OBJECT)
endif
