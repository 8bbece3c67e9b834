# `make install`, `make uninstall` and `make deb`. docs/installing.md describes the results.

PREFIX ?= /usr/local
PACKAGING := tools/packaging
FROM_TABLE := $(BUILD)/heapprof.1 $(BUILD)/heapprof.bash $(BUILD)/heapprof.zsh

$(BUILD)/fill_template: $(call objects,command,$(PACKAGING)/fill_template.c \
  $(filter-out tools/main.c,$(TOOL_SOURCES))) $(BUILD)/collector.a
	$(LINK) -o $@ $^ $(COLLECTOR_LIBS)

$(FROM_TABLE): $(BUILD)/%: $(PACKAGING)/%.in $(BUILD)/fill_template
	sed 's/@VERSION@/$(VERSION)/' $< | $(EMULATOR) $(BUILD)/fill_template >$@

.PHONY: install uninstall deb
install deb: all $(FROM_TABLE)
install uninstall deb: export BUILD := $(BUILD)
install uninstall deb: export VERSION := $(VERSION)

install uninstall:
	PREFIX="$(PREFIX)" DESTDIR="$(DESTDIR)" $(PACKAGING)/place $@ library command

deb:
	$(if $(EMULATOR),$(error make deb needs the packages of its target: run it on $(ARCH)))
	$(PACKAGING)/make_deb
