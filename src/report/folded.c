#include "src/analysis/flame.h"
#include "src/report/report.h"

// The format has no quoting, and a semicolon ends a frame.
static void print_name(FILE *out, const char *name) {
  for (; *name != '\0'; name++)
    putc_unlocked(*name == ';' ? ',' : *name, out);
}

void report_folded(FILE *out, const struct analysis *analysis) {
  struct flame tree = flame_of(analysis);
  ARRAY(uint32_t) path = {0};
  ARRAY_EACH(node, tree.nodes) {
    if (node->own[analysis->shown].bytes == 0)
      continue;
    for (const struct flame_node *at = node; at != tree.nodes.items;
         at = &tree.nodes.items[at->parent])
      ARRAY_ADD(path, at->name);
    while (path.count > 0) {
      print_name(out, interner_text(&tree.names, path.items[--path.count]));
      fputc(path.count > 0 ? ';' : ' ', out);
    }
    fprintf(out, "%ld\n", node->own[analysis->shown].bytes);
  }
  free(path.items);
  flame_clear(&tree);
}
