# `make` builds build/heapprof and build/libheapprof.so. It installs nothing: see tools/setup.

VERSION := 0.2.0
ARCH ?= $(shell uname -m)
CFLAGS ?= -O2 -g
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:

# Sets BUILD, CC, TARGET_FLAGS and EMULATOR when ARCH is not this machine's.
include tools/make/cross.mk
BUILD ?= build

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wundef \
  $(if $(CI),-Werror)
SOURCE_FLAGS := -std=gnu11 -D_GNU_SOURCE -DHEAPPROF_VERSION='"$(VERSION)"' -I. \
  -isystem $(BUILD)/generated
COMPILE = $(CC) $(TARGET_FLAGS) $(SOURCE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZE)
LINK = $(CC) $(TARGET_FLAGS) $(CFLAGS) $(SANITIZE) $(LDFLAGS)
objects = $(patsubst %.c,$(BUILD)/$(1)/%.o,$(2))

# The library. These flags follow CFLAGS because its behaviour depends on them: a hook that only
# forwards must leave no frame, and nothing may be bound lazily on the host's stack.
HOST_SOURCES := $(wildcard bitset/*.c src/common/*.c src/preload/*/*.c)
HOOK_SOURCES := $(wildcard alloc_hooks/*.c)
HOST_FLAGS := -O2 -fPIC -fno-plt -fvisibility=hidden -fasynchronous-unwind-tables -fno-lto \
  -fno-stack-protector -U_FORTIFY_SOURCE
# A library without the mark for shadow stacks would turn the program's off.
HOST_FLAGS += $(if $(filter x86_64,$(ARCH)),-fcf-protection=return)
# gcc's helpers for atomics need a function that musl lacks.
HOST_FLAGS += $(if $(filter aarch64,$(ARCH)),-mno-outline-atomics)
HOOK_FLAGS := -fno-builtin -fomit-frame-pointer -foptimize-sibling-calls

$(BUILD)/host/alloc_hooks/%.o: HOST_FLAGS += $(HOOK_FLAGS)
$(BUILD)/host/alloc_hooks/finish_call.o: HOST_FLAGS += -mgeneral-regs-only
$(BUILD)/host/%.o: %.c $(BUILD)/flags | $(BUILD)/dependencies-found
	@mkdir -p $(@D)
	$(COMPILE) $(HOST_FLAGS) -MMD -MP -c $< -o $@

# A stand-in for every C library that the library runs on.
$(BUILD)/host/libc-imports.so: src/preload/os/libc_imports.txt $(BUILD)/flags
	@mkdir -p $(@D)
	sed '/^#/d; s/.*/.globl &; .type &, %function; &:/' $< | $(CC) $(TARGET_FLAGS) -shared -nostdlib \
	  -Wa,--noexecstack -Wl,-soname,libc.so.6 -o $@ -x assembler -

LIBRARY_PARTS := $(call objects,host,$(HOOK_SOURCES) $(HOST_SOURCES)) \
  $(BUILD)/host/libc-imports.so alloc_hooks/exports.map $(BUILD)/sources
LINK_LIBRARY = $(LINK) -shared -nostdlib -o $@ $(filter %.o %.so,$^) -lgcc \
  -Wl,--version-script=alloc_hooks/exports.map \
  -Wl,-soname,libheapprof.so,--build-id,-z,now,-z,defs,-z,nodelete,-z,separate-code

$(BUILD)/libheapprof.so: $(LIBRARY_PARTS)
	$(LINK_LIBRARY)

# The command.
COLLECTOR_SOURCES := $(filter-out src/preload/%,$(wildcard src/*/*.c src/*/*/*.c))
COLLECTOR_OBJECTS := $(call objects,command,$(COLLECTOR_SOURCES))
COLLECTOR_LIBS := -ldw -lelf -liberty -lprotobuf-c -ljansson -lpcre2-8 -lz -lm -pthread
# Fragments add to COLLECTOR_OBJECTS, COLLECTOR_LIBS and GENERATED_HEADERS.
-include $(wildcard src/*/*.mk)

$(BUILD)/command/%.o: %.c $(BUILD)/flags | $(BUILD)/dependencies-found $(GENERATED_HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c $< -o $@

TOOL_SOURCES := $(wildcard tools/*.c tools/options/*.c)
$(BUILD)/heapprof: $(call objects,command,$(TOOL_SOURCES)) $(BUILD)/collector.a
	$(LINK) -o $@ $^ $(COLLECTOR_LIBS)

# Tests and benchmarks link these archives, and so take only the parts that they use.
$(BUILD)/collector.a: $(COLLECTOR_OBJECTS)
$(BUILD)/host.a: $(call objects,host,$(HOST_SOURCES))
$(BUILD)/%.a: $(BUILD)/sources
	rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)

$(BUILD)/dependencies-found:
	@tools/setup check $(CC) $(TARGET_FLAGS) $(CPPFLAGS)
	@mkdir -p $(@D) && touch $@

.PHONY: all clean
all: $(BUILD)/heapprof $(BUILD)/libheapprof.so

clean:
	rm -rf $(BUILD)

include tests/tests.mk tools/make/lint.mk tools/packaging/packaging.mk $(wildcard bench/*.mk)
include tools/make/rebuild.mk
-include $(shell find $(BUILD)/host $(BUILD)/command -name '*.d' 2>/dev/null)
