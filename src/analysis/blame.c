#include "src/analysis/blame.h"

#include <string.h>

#include "src/base/text.h"
#include "src/common/hash.h"

// A part of a finding that has this much of its growth stands for it.
#define MOST 0.75

// A shorter rest is a pause between requests, or the program's exit.
static bool idles_after(const struct period *period, int end) {
  double busy = axis_seconds(&period->axis, end) - axis_seconds(&period->axis, 0);
  double rest = axis_seconds(&period->axis, period->last) - axis_seconds(&period->axis, end);
  return rest >= fmin(fmax(busy / 8, 1), 60);
}

struct finding finding_of_growth(const struct period *period, const struct growth *growth,
                                 struct change change) {
  const struct axis *axis = &period->axis;
  struct finding finding = {.from = axis_seconds(axis, growth->from),
                            .until = axis_seconds(axis, growth->end),
                            .went_idle = idles_after(period, growth->end)};
  double seconds = axis_seconds(axis, growth->until) - finding.from;
  // Survivors are known only once they have aged, but were born at that rate up to the end.
  double scale = (finding.until - finding.from) / seconds, moved = change.gained + change.lost;
  finding.grown = (struct estimate){llround(change.bytes * scale), change.variance * scale * scale};
  finding.rate =
      (struct rate){change.bytes / seconds,
                    error_of(change.variance, moved > 0 ? change.variance / moved : 0) / seconds};
  return finding;
}

static double rise_of(const struct node *node, const struct growth *growth) {
  double rise = 0;
  for (size_t i = 0; i < node->count; i++)
    rise += leaf_change(node->leaves[i], growth).bytes;
  return rise;
}

// Follows the child that rose most for as long as it rose by `least`.
static struct node descend(struct node node, const struct growth *growth, double least) {
  for (;;) {
    struct node best = {0};
    double most = -INFINITY;
    for (struct node child = {0}; node_next_child(&node, &child);) {
      double rise = rise_of(&child, growth);
      best = rise > most ? child : best;
      most = fmax(most, rise);
    }
    if (best.count == 0 || most < least)
      return node;
    node = best;
  }
}

static const struct leaf *example_of(struct node node, const struct growth *growth) {
  return descend(node, growth, -INFINITY).leaves[0];
}

// Sums rises by some key, and knows the largest.
struct tally {
  struct map sums;
  const void *leader;
  double most;
};

static void tally_add(struct tally *tally, const void *key, double rise) {
  uint64_t hash = hash_mix((uintptr_t)key);
  if (rise <= 0)
    return;
  double *sum = map_find(&tally->sums, hash, NULL, NULL);
  if (sum == NULL)
    map_add(&tally->sums, hash, sum = NEW(double));
  if ((*sum += rise) > tally->most) {
    tally->most = *sum;
    tally->leader = key;
  }
}

static const struct function *blamed_function(const struct leaf *leaf) {
  return path_blamed(&leaf->path)->function;
}

// A helper that allocates more for healthy callers is not the one to blame.
static bool serves_others(const struct function *function, const leaf_list *others) {
  double balance = 0;
  for (size_t i = 0; others != NULL && i < others->count; i++)
    if (blamed_function(others->items[i]) == function)
      balance +=
          others->items[i]->is_taken ? -others->items[i]->allocated : others->items[i]->allocated;
  return balance > 0;
}

// Where paths part, they may still meet again in one function, which leaks for all its callers.
static bool blame_common_callee(struct finding *finding, const struct node *node,
                                const struct growth *growth, const leaf_list *others) {
  struct tally functions = {0};
  for (size_t i = 0; i < node->count; i++)
    tally_add(&functions, blamed_function(node->leaves[i]),
              leaf_change(node->leaves[i], growth).bytes);
  map_free_items(&functions.sums);
  if (functions.leader == NULL ||
      (node->steps > 0 && (functions.most < MOST * rise_of(node, growth) ||
                           (!node_is_general(node) && serves_others(functions.leader, others)))))
    return false;
  leaf_list its = {0};
  for (size_t i = 0; i < node->count; i++)
    if (blamed_function(node->leaves[i]) == functions.leader)
      ARRAY_ADD(its, node->leaves[i]);
  finding->path = path_copy(&example_of(call_tree_root(&its), growth)->path, 0);
  struct tally stacks = {0};
  ARRAY_EACH(leaf, its)
    tally_add(&stacks, (void *)(uintptr_t)(*leaf)->row->stack, leaf_change(*leaf, growth).bytes);
  finding->other_paths = stacks.sums.count - 1;
  map_free_items(&stacks.sums);
  free(its.items);
  return true;
}

// Each part is named by the call that the function makes for it.
static void list_parts(struct finding *finding, const struct node *top, const struct node *node,
                       const struct growth *growth, double total) {
  for (struct node child = {0}; node_next_child(node, &child);) {
    struct finding_part part = {.share = rise_of(&child, growth) / total};
    if (part.share <= 0)
      continue;
    if (node_depth(&child) == node_depth(top) && child.steps > node->steps && child.count > 1 &&
        node == top && node_next_child(&child, &(struct node){0})) {
      list_parts(finding, top, &child, growth, total); // one line that calls several functions
      continue;
    }
    const struct leaf *leaf = example_of(child, growth);
    uint32_t index = node_index(top, leaf);
    part.call = leaf->path.calls.items[index > leaf->path.blamed ? index - 1 : index];
    size_t place = min_u64(finding->part_count++, PARTS_KEPT);
    for (; place > 0 && finding->parts[place - 1].share < part.share; place--)
      if (place < PARTS_KEPT)
        finding->parts[place] = finding->parts[place - 1];
    if (place < PARTS_KEPT)
      finding->parts[place] = part;
  }
}

static void find_path(struct finding *finding, const struct suspect *suspect,
                      const leaf_list *others) {
  const struct growth *growth = &suspect->growth;
  struct node root = call_tree_root(&suspect->leaves);
  struct node node = descend(root, growth, MOST * rise_of(&root, growth));
  const struct leaf *example = example_of(node, growth);
  if (node.steps > 0 && example->path.blamed < node_index(&node, example)) {
    if (blame_common_callee(finding, &node, growth, others))
      return;
    finding->path = path_copy(&example->path, node_index(&node, example));
    list_parts(finding, &node, &node, growth, rise_of(&root, growth));
  } else if (node.steps > 0 || !blame_common_callee(finding, &node, growth, others)) {
    finding->path = path_copy(&example->path, 0);
  }
}

// The outermost call at which the path leaves one that ends in the same function, and is healthy.
static const struct call *telling_call(const struct path *path, const leaf_list *others) {
  uint32_t furthest = 0;
  for (size_t i = 0; others != NULL && i < others->count; i++) {
    const struct leaf *other = others->items[i];
    if (other->is_taken || other->allocated < HINT_SAMPLES ||
        blamed_function(other) != path_blamed(path)->function)
      continue;
    uint32_t ours = path->blamed, theirs = other->path.blamed;
    while (ours < path->calls.count && theirs < other->path.calls.count &&
           path->calls.items[ours]->function == other->path.calls.items[theirs]->function)
      ours++, theirs++;
    furthest = ours < path->calls.count && ours > furthest ? ours : furthest;
  }
  return furthest > path->blamed ? path->calls.items[furthest] : NULL;
}

// What the blamed function called. A script reaches a library through glue that has no names.
static const struct call *library_call(const struct path *path) {
  if (path->blamed == 0)
    return NULL;
  const struct call *callee = path->calls.items[path->blamed - 1];
  for (uint32_t i = path->blamed; path_blamed(path)->function->is_script && i-- > 0;)
    if (path->calls.items[i]->function->role == ROLE_LOGIC)
      return path->calls.items[i]->function->is_own ? NULL : path->calls.items[i];
  bool is_new = starts_with(callee->function->name, "operator new");
  return callee->function->is_own || is_new ? NULL : callee;
}

void finding_name_calls(struct finding *finding, const leaf_list *others) {
  const struct path *path = &finding->path;
  if (path->calls.items == NULL)
    return;
  finding->blamed = path_blamed(path);
  finding->telling = telling_call(path, others);
  finding->allocated_in = library_call(path);
  for (uint32_t i = 0; i < path->blamed; i++)
    if (path->calls.items[i]->function->is_pool)
      finding->pool = path->calls.items[i];
}

struct finding finding_of_suspect(const struct recording *recording, const struct period *period,
                                  const struct suspect *suspect, const leaf_list *others) {
  struct change whole = {0};
  struct tally processes = {0};
  double at_exit = 0, before_exit = 0;
  grown_row_list rows = {0};
  ARRAY_EACH(each, suspect->leaves) {
    const struct leaf *leaf = *each;
    struct change change = leaf_change(leaf, &suspect->growth);
    whole.gained += change.gained;
    whole.lost += change.lost;
    whole.variance += change.variance * leaf->error_share;
    tally_add(&processes, row_process(recording, leaf->row), change.bytes);
    if (change.gained > 0)
      ARRAY_ADD(rows, (struct grown_row){leaf->row, change.bytes});
    before_exit += batches_change(&leaf->batches, -1, period->last).bytes;
    at_exit += (double)leaf->row->amounts[LIVE].bytes;
  }
  whole.bytes = whole.gained - whole.lost;
  struct finding finding = finding_of_growth(period, &suspect->growth, whole);
  finding.rows = rows;
  finding.freed_at_exit = period->ended && at_exit <= before_exit / 2;
  finding.process = processes.leader != NULL
                        ? processes.leader
                        : row_process(recording, suspect->leaves.items[0]->row);
  // Chance alone gives one of a few workers a large share.
  finding.process_count = processes.most >= 0.9 * whole.bytes ? 1 : processes.sums.count;
  map_free_items(&processes.sums);
  find_path(&finding, suspect, others);
  finding_name_calls(&finding, others);
  return finding;
}
