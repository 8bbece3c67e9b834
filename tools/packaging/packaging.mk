# `make install`, `make uninstall` and `make deb`. docs/installing.md describes the results.

PREFIX ?= /usr/local
PACKAGING := tools/packaging
FROM_HELP := $(BUILD)/heapprof.1 $(BUILD)/heapprof.bash $(BUILD)/heapprof.zsh

# The manual page and the completions are made from --help, so they cannot fall behind it.
$(BUILD)/heapprof.help: $(BUILD)/heapprof
	$(EMULATOR) $< --help >$@
	for name in $$(sed -n '/^Examples/q; s/^  \([a-z][a-z-]*\)  .*/\1/p' $@); do \
	  echo "@ $$name" && $(EMULATOR) $< $$name --help || exit; done >>$@

$(FROM_HELP): $(BUILD)/heapprof.%: $(BUILD)/heapprof.help $(wildcard $(PACKAGING)/*.awk $(PACKAGING)/*.in)
	awk -v version=$(VERSION) -v template=$(PACKAGING)/heapprof.$*.in -f $(PACKAGING)/read_help.awk \
	  -f $(PACKAGING)/write_$(subst 1,man,$*).awk $< >$@

.PHONY: install uninstall deb
install deb: all $(FROM_HELP)
install uninstall deb: export BUILD := $(BUILD)
install uninstall deb: export VERSION := $(VERSION)

install uninstall:
	PREFIX="$(PREFIX)" DESTDIR="$(DESTDIR)" $(PACKAGING)/place $@ library command

deb:
	$(if $(EMULATOR),$(error make deb needs the packages of its target: run it on $(ARCH)))
	$(PACKAGING)/make_deb
