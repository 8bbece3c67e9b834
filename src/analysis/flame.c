#include "src/analysis/flame.h"

#include "src/common/hash.h"

struct name_use {
  size_t last_site; // an index plus one
  bool is_folded;
};

// Each map gives an index plus one.
struct builder {
  struct flame flame;
  struct map names_by_address, children;
  ARRAY(struct name_use) uses;
  struct path path;
};

// Also lists the name under the newest site.
static uint32_t name_of(struct builder *builder, const char *text, const struct call *call) {
  struct flame *flame = &builder->flame;
  uint64_t address = hash_mix((uintptr_t)text);
  uintptr_t number = (uintptr_t)map_find(&builder->names_by_address, address, NULL, NULL);
  if (number == 0)
    map_add(&builder->names_by_address, address,
            (void *)(number = 1 + (uintptr_t)intern_id(&flame->names, text)));
  while (builder->uses.count < number) {
    ARRAY_ADD(flame->calls, flame->calls.count + 1 == number ? call : NULL);
    ARRAY_ADD(builder->uses, (struct name_use){0});
  }
  uint32_t name = (uint32_t)number - 1;
  if (builder->uses.items[name].last_site != flame->sites.count)
    ARRAY_ADD(flame->sites.items[flame->sites.count - 1], name);
  builder->uses.items[name].last_site = flame->sites.count;
  return name;
}

static void add_folded(struct builder *builder, const struct call *call) {
  uint32_t name = name_of(builder, call->function->name, call);
  if (!builder->uses.items[name].is_folded)
    ARRAY_ADD(builder->flame.folded, name);
  builder->uses.items[name].is_folded = true;
}

static uint32_t child_of(struct builder *builder, uint32_t parent, const char *text,
                         const struct call *call) {
  uint32_t name = name_of(builder, text, call);
  uint64_t hash = hash_mix((uint64_t)parent << 32 | (name + 1));
  void *found = map_find(&builder->children, hash, NULL, NULL);
  if (found == NULL) {
    ARRAY_ADD(builder->flame.nodes, (struct flame_node){.parent = parent, .name = name});
    map_add(&builder->children, hash, found = (void *)builder->flame.nodes.count);
  }
  return (uint32_t)(uintptr_t)found - 1;
}

static bool has_several_programs(const struct recording *recording) {
  ARRAY_EACH(row, recording->rows)
    if (row_process(recording, row)->name != row_process(recording, recording->rows.items)->name)
      return true;
  return false;
}

static bool has_both_ends(const struct row *row, const struct path *path) {
  ARRAY_EACH(call, path->calls)
    if ((*call)->frame->kind == FRAME_LEFT_OUT)
      return row->cut == CUT_TOO_DEEP;
  return false;
}

static void add_row(struct builder *builder, const struct analysis *analysis, const struct row *row,
                    bool by_process) {
  const char *process = row_process(analysis->recording, row)->name;
  uint32_t node = by_process && *process != '\0' ? child_of(builder, 0, process, NULL) : 0;
  if (analysis->options.by == BY_THREAD && *row->thread != '\0')
    node = child_of(builder, node, row->thread, NULL);
  struct path *path = &builder->path;
  frames_path(analysis->frames, row->stack, KEEP_RECURSION, path);
  if (row->cut != CUT_NONE && !has_both_ends(row, path))
    node = child_of(builder, node, "[cut stack]", NULL);
  for (size_t call = path->calls.count; call-- > path->site;)
    node =
        child_of(builder, node, path->calls.items[call]->source->function, path->calls.items[call]);
  for (size_t call = 0; call < path->site; call++)
    add_folded(builder, path->calls.items[call]);
  for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
    estimate_add(&builder->flame.nodes.items[node].own[measure],
                 analysis_row_bytes(analysis, row, measure));
}

struct flame flame_of(const struct analysis *analysis) {
  const struct recording *recording = analysis->recording;
  bool by_process = analysis->options.by == BY_PROCESS ||
                    (analysis->options.pid == 0 && has_several_programs(recording));
  struct builder builder = {0};
  ARRAY_ADD(builder.flame.nodes,
            (struct flame_node){.name = intern_id(&builder.flame.names, "all")});
  size_t done = 0;
  ARRAY_EACH(site, analysis->sites) {
    ARRAY_ADD(builder.flame.sites, (name_list){0});
    ARRAY_EACH(row, (*site)->rows) {
      progress_step(analysis->options.progress, "merging stacks", done++, recording->rows.count);
      add_row(&builder, analysis, *row, by_process);
    }
  }
  progress_clear(analysis->options.progress);
  map_clear(&builder.names_by_address);
  map_clear(&builder.children);
  free(builder.uses.items);
  free(builder.path.calls.items);
  return builder.flame;
}

void flame_clear(struct flame *flame) {
  free(flame->nodes.items);
  free(flame->calls.items);
  free(flame->folded.items);
  ARRAY_EACH(names, flame->sites)
    free(names->items);
  free(flame->sites.items);
  interner_clear(&flame->names);
}
