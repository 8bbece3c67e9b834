#include "src/analysis/flame.h"

#include "src/common/hash.h"

// Each map gives an index plus one.
struct builder {
  struct flame flame;
  struct map names_by_address, children;
};

static uint32_t child_of(struct builder *builder, uint32_t parent, const char *text,
                         const struct call *call) {
  uint64_t address = hash_mix((uintptr_t)text);
  uintptr_t name = (uintptr_t)map_find(&builder->names_by_address, address, NULL, NULL);
  if (name == 0)
    map_add(&builder->names_by_address, address,
            (void *)(name = 1 + (uintptr_t)intern_id(&builder->flame.names, text)));
  while (builder->flame.calls.count < name)
    ARRAY_ADD(builder->flame.calls, builder->flame.calls.count + 1 == name ? call : NULL);
  uint64_t hash = hash_mix((uint64_t)parent << 32 | name);
  void *found = map_find(&builder->children, hash, NULL, NULL);
  if (found == NULL) {
    ARRAY_ADD(builder->flame.nodes, (struct flame_node){.parent = parent, .name = name - 1});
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

struct flame flame_of(const struct analysis *analysis) {
  const struct recording *recording = analysis->recording;
  enum grouping by = analysis->options.by;
  bool by_process =
      by == BY_PROCESS || (analysis->options.pid == 0 && has_several_programs(recording));
  struct builder builder = {0};
  struct path path = {0};
  ARRAY_ADD(builder.flame.nodes,
            (struct flame_node){.name = intern_id(&builder.flame.names, "all")});
  for (size_t i = 0; i < recording->rows.count; i++) {
    progress_step(analysis->options.progress, "merging stacks", i, recording->rows.count);
    const struct row *row = &recording->rows.items[i];
    const struct recorded_process *process = row_process(recording, row);
    if (!row_is_heap(row) || !analysis_has_pid(analysis, process->pid))
      continue;
    uint32_t node =
        by_process && *process->name != '\0' ? child_of(&builder, 0, process->name, NULL) : 0;
    if (by == BY_THREAD && *row->thread != '\0')
      node = child_of(&builder, node, row->thread, NULL);
    frames_path(analysis->frames, row->stack, KEEP_RECURSION, &path);
    if (row->cut != CUT_NONE && !has_both_ends(row, &path))
      node = child_of(&builder, node, "[cut stack]", NULL);
    for (size_t call = path.calls.count; call-- > path.site;)
      node = child_of(&builder, node, path.calls.items[call]->source->function,
                      path.calls.items[call]);
    for (size_t call = 0; call < path.site; call++)
      intern(&builder.flame.folded, path.calls.items[call]->function->name);
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
      estimate_add(&builder.flame.nodes.items[node].own[measure],
                   analysis_row_bytes(analysis, row, measure));
  }
  progress_clear(analysis->options.progress);
  map_clear(&builder.names_by_address);
  map_clear(&builder.children);
  free(path.calls.items);
  return builder.flame;
}

void flame_clear(struct flame *flame) {
  free(flame->nodes.items);
  free(flame->calls.items);
  interner_clear(&flame->names);
  interner_clear(&flame->folded);
}
