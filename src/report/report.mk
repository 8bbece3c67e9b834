# The HTML report's page, with its style and scripts put in place, is embedded in the command.
PAGE_SOURCE := src/report/page
PAGE_SCRIPTS := $(addprefix $(PAGE_SOURCE)/,basics.js address.js timeline.js call_tree.js flame.js \
  table.js sites.js findings.js processes.js live.js main.js)
PAGE := $(BUILD)/generated/page.html

$(PAGE): $(PAGE_SOURCE)/page.html $(PAGE_SOURCE)/page.css $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	sed -e '/@STYLE@/r $(PAGE_SOURCE)/page.css' $(foreach file,$(PAGE_SCRIPTS),-e '/@SCRIPT@/r $(file)') \
	  -e '/@STYLE@/d' -e '/@SCRIPT@/d' $< >$@

$(BUILD)/command/src/report/html.o: $(PAGE)
$(BUILD)/command/src/report/html.o tidy/src/report/html.c: \
  SOURCE_FLAGS += -DREPORT_PAGE='"$(PAGE)"'

COLLECTOR_LIBS += -lncursesw -ltinfo

.PHONY: lint-page
lint: lint-page
lint-page:
	tsc --project $(PAGE_SOURCE)
	NODE_PATH=/usr/share/nodejs eslint --format unix --max-warnings 0 $(PAGE_SCRIPTS)
