#include "src/analysis/call_tree.h"

#include <string.h>

#include "src/common/hash.h"

// Each map gives an index plus one.
struct builder {
  const struct analysis *analysis;
  struct call_tree tree;
  struct map names_by_address, names_by_text, children;
  ARRAY(const char *) path; // leaf first
  bool several_programs;
};

struct name_query {
  const struct call_tree *tree;
  const char *text;
};

static bool is_name(const void *item, const void *key) {
  const struct name_query *query = key;
  return strcmp(query->tree->names.items[(uintptr_t)item - 1], query->text) == 0;
}

static uint32_t name_index(struct builder *builder, const char *text) {
  uint64_t address = hash_mix((uintptr_t)text);
  void *found = map_find(&builder->names_by_address, address, NULL, NULL);
  if (found == NULL) {
    uint64_t hash = hash_bytes(text, strlen(text));
    found = map_find(&builder->names_by_text, hash, is_name,
                     &(struct name_query){&builder->tree, text});
    if (found == NULL) {
      ARRAY_ADD(builder->tree.names, text);
      map_add(&builder->names_by_text, hash, found = (void *)builder->tree.names.count);
    }
    map_add(&builder->names_by_address, address, found);
  }
  return (uint32_t)(uintptr_t)found - 1;
}

static uint32_t child_of(struct builder *builder, uint32_t parent, const char *text) {
  uint32_t name = name_index(builder, text);
  uint64_t hash = hash_mix((uint64_t)parent << 32 | name);
  void *found = map_find(&builder->children, hash, NULL, NULL);
  if (found == NULL) {
    ARRAY_ADD(builder->tree.nodes, (struct call_node){.parent = parent, .name = name});
    map_add(&builder->children, hash, found = (void *)builder->tree.nodes.count);
  }
  return (uint32_t)(uintptr_t)found - 1;
}

static struct call_node *node_of(struct builder *builder, const struct profile *profile,
                                 const struct profile_sample *sample) {
  uint32_t folded;
  struct source_frame frame =
      folding_find_site(builder->analysis->folding, profile, sample, &folded);
  builder->path.count = 0;
  ARRAY_ADD(builder->path, frame.source->function);
  struct frame_cursor cursor = {0};
  for (uint32_t i = 0; frame_next(profile, sample, &cursor, &frame); i++)
    if (i > folded)
      ARRAY_ADD(builder->path, frame.source->function);
  enum grouping by = builder->analysis->options.by;
  if (sample->cut != NULL)
    ARRAY_ADD(builder->path, "[cut stack]");
  if (by == BY_THREAD && sample->thread != NULL)
    ARRAY_ADD(builder->path, sample->thread);
  if ((by == BY_PROCESS || builder->several_programs) && sample->process != NULL)
    ARRAY_ADD(builder->path, sample->process);

  uint32_t node = 0;
  for (size_t i = builder->path.count; i-- > 0;)
    node = child_of(builder, node, builder->path.items[i]);
  return &builder->tree.nodes.items[node];
}

static void add_profile(struct builder *builder, const struct profile *profile,
                        enum measure measure) {
  for (size_t i = 0; profile != NULL && i < profile->samples.count; i++) {
    progress_step(builder->analysis->options.progress, "merging stacks", i, profile->samples.count);
    const struct profile_sample *sample = &profile->samples.items[i];
    if (!analysis_has_pid(builder->analysis, sample->pid))
      continue;
    struct call_node *node = node_of(builder, profile, sample);
    estimate_add(&node->own[measure], estimate_of(profile, sample, INUSE_SPACE));
    if (measure == LIVE)
      estimate_add(&node->own[ALLOCATED], estimate_of(profile, sample, ALLOC_SPACE));
  }
}

struct call_tree call_tree_of(const struct analysis *analysis) {
  const struct profile *live = analysis->recording->live;
  struct builder builder = {.analysis = analysis};
  ARRAY_EACH(sample, live->samples)
    builder.several_programs |=
        analysis->options.pid == 0 && sample->process != live->samples.items->process;
  ARRAY_ADD(builder.tree.nodes, (struct call_node){.name = name_index(&builder, "all")});
  add_profile(&builder, live, LIVE);
  add_profile(&builder, analysis->recording->peak, PEAK);
  progress_clear(analysis->options.progress);
  map_clear(&builder.names_by_address);
  map_clear(&builder.names_by_text);
  map_clear(&builder.children);
  free(builder.path.items);
  return builder.tree;
}

void call_tree_clear(struct call_tree *tree) {
  free(tree->nodes.items);
  free(tree->names.items);
}
