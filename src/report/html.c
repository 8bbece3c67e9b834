#include <string.h>

#include "src/analysis/flame.h"
#include "src/analysis/rss.h"
#include "src/report/json.h"
#include "src/report/phrases.h"
#include "src/report/report.h"

// report.mk assembles the page, which has this mark where the data goes.
#define DATA_MARK "@DATA@"

// Processes that the page can be narrowed to.
enum { MOST_VIEWS = 64 };

__asm__(".pushsection .rodata\n"
        "report_page: .incbin \"" REPORT_PAGE "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char report_page[] __attribute__((visibility("hidden")));

static void write_names(FILE *out, const struct flame *tree) {
  json_t *names = json_array(), *functions = json_array(), *places = json_array();
  for (uint32_t id = 0; id < interner_count(&tree->names); id++) {
    const char *function = interner_text(&tree->names, id);
    const struct call *call = id < tree->calls.count ? tree->calls.items[id] : NULL;
    const char *name = call != NULL ? call->function->label : function;
    json_array_append_new(names, json_string(name));
    json_array_append_new(functions, json_string(strcmp(name, function) == 0 ? "" : function));
    json_array_append_new(places, call == NULL ? json_string("")
                                               : json_sprintf("%s %s", basename(call->source->file),
                                                              basename(call->module)));
  }
  const struct {
    const char *key;
    json_t *list;
  } lists[] = {{"names", names}, {"functions", functions}, {"places", places}};
  for (size_t i = 0; i < COUNT_OF(lists); i++) {
    fprintf(out, "\"%s\":", lists[i].key);
    json_write(out, lists[i].list, JSON_FOR_PAGE);
    fputc(',', out);
  }
}

static void write_name_list(FILE *out, const name_list *names) {
  fputc('[', out);
  for (size_t i = 0; i < names->count; i++)
    fprintf(out, "%s%u", i > 0 ? "," : "", names->items[i]);
  fputc(']', out);
}

// Flat lists of numbers parse far faster than nested objects. page/types.d.ts describes them.
static void write_tree(FILE *out, const struct analysis *analysis, size_t top) {
  struct flame tree = flame_of(analysis);
  fputc('{', out);
  write_names(out, &tree);
  fputs("\"folded\":", out);
  write_name_list(out, &tree.folded);
  fputs(",\"sites\":[", out);
  for (size_t i = 0; i < tree.sites.count && i < top; i++) {
    if (json_site_is_on_page(analysis, i)) {
      fputs(i > 0 ? "," : "", out);
      write_name_list(out, &tree.sites.items[i]);
    }
  }
  fputs("],\"nodes\":[", out);
  for (size_t i = 0; i < tree.nodes.count; i++)
    fprintf(out, "%s%zu,%u", i > 0 ? "," : "", i - tree.nodes.items[i].parent,
            tree.nodes.items[i].name);
  fputs("],\"own\":[", out);
  static const enum measure measures[] = {LIVE, AT_PEAK, ALLOCATED};
  for (size_t measure = 0; measure < COUNT_OF(measures); measure++) {
    const char *separator = "";
    fputs(measure > 0 ? ",[" : "[", out);
    for (size_t i = 0; i < tree.nodes.count; i++) {
      struct estimate own = tree.nodes.items[i].own[measures[measure]];
      if (own.bytes > 0) {
        fprintf(out, "%s%zu,%ld,%.0f", separator, i, own.bytes, sqrt(own.variance));
        separator = ",";
      }
    }
    fputc(']', out);
  }
  fputs("]}", out);
  flame_clear(&tree);
}

static json_t *rss_legend(void) {
  json_t *legend = json_array();
  for (const struct rss_part_name *in = rss_part_names; in < rss_part_names + RSS_PART_COUNT; in++)
    json_array_append_new(legend, json_pack("{ss ss ss sb}", "key", in->key, "label", in->label,
                                            "meaning", in->meaning, "estimated", in->estimated));
  return legend;
}

// The page parses a view only when it is chosen.
static void write_view(FILE *out, const char *id, const struct analysis *analysis, size_t top) {
  fprintf(out, "<script id=\"view-%s\" type=\"application/json\">{\"report\":", id);
  json_write_report(out, analysis, top, JSON_FOR_PAGE);
  fputs(",\"tree\":", out);
  write_tree(out, analysis, top);
  fputs("}</script>\n", out);
}

static void write_process_views(FILE *out, const struct analysis *whole, size_t top) {
  const struct recorded_process *chosen[MOST_VIEWS];
  size_t count = rss_largest_processes(whole, chosen, MOST_VIEWS);
  bool has_several = false;
  ARRAY_EACH(process, whole->recording->processes)
    has_several |= whole->main != NULL && process->pid != whole->main->pid;
  for (size_t i = 0; i < count && has_several && whole->options.pid == 0; i++) {
    struct analysis_options options = whole->options;
    options.pid = chosen[i]->pid;
    options.progress = NULL;
    bool is_new = options.pid != 0;
    for (size_t earlier = 0; earlier < i; earlier++)
      is_new &= chosen[earlier]->pid != options.pid;
    if (!is_new)
      continue;
    struct analysis *one = analysis_new(whole->recording, &options);
    write_view(out, PHRASE("%d", options.pid).text, one, top);
    analysis_free(one);
  }
}

void report_html(FILE *out, const struct analysis *analysis, size_t top) {
  const char *mark = strstr(report_page, DATA_MARK);
  fwrite(report_page, 1, (size_t)(mark - report_page), out);
  fputs("<script id=\"setup\" type=\"application/json\">", out);
  json_write(out,
             json_pack("{so sb}", "rssParts", rss_legend(), "isLive", analysis->options.is_live),
             JSON_FOR_PAGE);
  fputs("</script>\n", out);
  write_view(out, "all", analysis, top);
  write_process_views(out, analysis, top);
  fputs(mark + strlen(DATA_MARK), out);
}
