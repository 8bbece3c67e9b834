#include <string.h>

#include "src/analysis/flame.h"
#include "src/analysis/names.h"
#include "src/report/json.h"
#include "src/report/phrases.h"
#include "src/report/report.h"

// report.mk assembles the page, which has this mark where the data goes.
#define DATA_MARK "@DATA@"

__asm__(".pushsection .rodata\n"
        "report_page: .incbin \"" REPORT_PAGE "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char report_page[] __attribute__((visibility("hidden")));

static void write_names(FILE *out, const struct flame *tree) {
  json_t *names = json_array(), *functions = json_array();
  for (uint32_t id = 0; id < interner_count(&tree->names); id++) {
    const char *function = interner_text(&tree->names, id);
    char *name = name_bare(function);
    json_array_append_new(names, json_string(name));
    json_array_append_new(functions, json_string(strcmp(name, function) == 0 ? "" : function));
    free(name);
  }
  fputs("\"names\":", out);
  json_write(out, names, JSON_FOR_PAGE);
  fputs(",\"functions\":", out);
  json_write(out, functions, JSON_FOR_PAGE);
}

// Flat lists of numbers parse far faster than nested objects. page/types.d.ts describes them.
static void write_tree(FILE *out, const struct analysis *analysis) {
  struct flame tree = flame_of(analysis);
  fputc('{', out);
  write_names(out, &tree);
  fputs(",\"nodes\":[", out);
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

void report_html(FILE *out, const struct analysis *analysis, size_t top) {
  const char *mark = strstr(report_page, DATA_MARK);
  fwrite(report_page, 1, (size_t)(mark - report_page), out);
  fputs("{\"report\":", out);
  json_write_report(out, analysis, top, JSON_FOR_PAGE);
  fputs(",\"rssParts\":", out);
  json_write(out, rss_legend(), JSON_FOR_PAGE);
  fputs(",\"tree\":", out);
  write_tree(out, analysis);
  fputc('}', out);
  fputs(mark + strlen(DATA_MARK), out);
}
