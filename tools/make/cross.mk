# `make ARCH=aarch64` on another machine builds under build/aarch64, against a sysroot that it
# unpacks there, and runs tests under qemu.

override ARCH := $(patsubst amd64,x86_64,$(patsubst arm64,aarch64,$(ARCH)))

ifneq ($(ARCH),$(shell uname -m))
ifneq ($(ARCH),aarch64)
$(error cannot cross-build for ARCH=$(ARCH); only aarch64 is supported)
endif

BUILD ?= build/$(ARCH)
SYSROOT ?= $(abspath build/$(ARCH)/sysroot)
CROSS_COMPILE ?= $(ARCH)-linux-gnu-
ifneq ($(origin CC),command line)
CC := $(CROSS_COMPILE)gcc
endif
AR := $(CROSS_COMPILE)ar
TARGET_FLAGS := --sysroot=$(SYSROOT)
EMULATOR := qemu-$(ARCH) -L $(SYSROOT) -cpu max,pauth-impdef=on

$(BUILD)/dependencies-found: $(BUILD)/sysroot-found

# The script returns at once unless its list of packages has changed. A SYSROOT of the user's own
# is left alone.
$(BUILD)/sysroot-found: tools/packages tools/scripts/sysroot
	@command -v $(firstword $(CC)) >/dev/null || { echo "make: $(CC) is missing." \
	  "Install the package gcc-$(ARCH)-linux-gnu." >&2; exit 1; }
	@$(if $(filter file,$(origin SYSROOT)),tools/scripts/sysroot $(SYSROOT))
	@mkdir -p $(@D) && touch $@
endif
