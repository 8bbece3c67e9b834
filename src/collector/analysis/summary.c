#include "src/collector/analysis/summary.h"

#include <string.h>

#include "src/collector/analysis/estimate.h"
#include "src/collector/analysis/folding.h"
#include "src/collector/analysis/names.h"
#include "src/collector/util/text.h"
#include "src/common/hash.h"

struct held {
  struct source_frame site;
  struct estimate live;
};

static bool same_line(const void *item, const void *key) {
  const struct source_line *a = ((const struct held *)item)->site.source, *b = key;
  return a->function == b->function && a->file == b->file && a->line == b->line;
}

static int largest_first(const void *left, const void *right) {
  const struct held *a = left, *b = right;
  return (a->live.bytes < b->live.bytes) - (a->live.bytes > b->live.bytes);
}

static void print_site(FILE *out, const struct held *held, int64_t total) {
  const struct source_line *source = held->site.source;
  char *name = name_bare(source->function);
  fprintf(out, "  %10s ± %-10s %5.1f%%  %s", format_size(held->live.bytes).text,
          format_size(estimate_error(held->live)).text,
          100.0 * (double)held->live.bytes / (double)total, name);
  if (*source->file != '\0')
    fprintf(out, "  %s:%d", basename(source->file), source->line);
  fputc('\n', out);
  free(name);
}

void summary_print_sites(FILE *out, const struct profile *profile, size_t count) {
  struct folding *folding = folding_new(&(struct fold_rules){0});
  struct held *sites = must_alloc(profile->samples.count, sizeof *sites);
  struct map known = {0};
  ARRAY_EACH(sample, profile->samples) {
    if (sample->values[INUSE_SPACE] <= 0)
      continue;
    uint32_t folded;
    struct source_frame site = folding_find_site(folding, profile, sample, &folded);
    uint64_t hash = hash_mix(hash_add((uintptr_t)site.source->function, site.source->line));
    struct held *held = map_find(&known, hash, same_line, site.source);
    if (held == NULL) {
      held = &sites[known.count];
      held->site = site;
      map_add(&known, hash, held);
    }
    estimate_add(&held->live, estimate_of(profile, sample, INUSE_SPACE));
  }
  qsort(sites, known.count, sizeof *sites, largest_first);
  for (size_t i = 0; i < known.count && i < count; i++)
    print_site(out, &sites[i], profile_total(profile, INUSE_SPACE));
  map_clear(&known);
  free(sites);
  folding_free(folding);
}
