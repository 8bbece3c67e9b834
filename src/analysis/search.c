#include "src/analysis/search.h"

#include <math.h>

#include "src/analysis/handover.h"

struct search {
  const struct period *period;
  suspect_list found;
  struct suspect hint; // the largest that only may grow
  leaf_list chosen;
  batch_list batches;
};

static leaf_list copy_of(const leaf_list *leaves) {
  leaf_list copy = {0};
  ARRAY_EACH(leaf, *leaves)
    ARRAY_ADD(copy, *leaf);
  return copy;
}

static struct growth growth_of(struct search *search, const leaf_list *leaves) {
  search->batches.count = 0;
  leaves_gather(leaves->items, leaves->count, &search->batches);
  return growth_of_batches(search->period, &search->batches, PROOF_USUAL);
}

static double samples_of(struct leaf *const *leaves, size_t count) {
  double samples = 0;
  for (size_t i = 0; i < count; i++)
    samples += leaves[i]->samples;
  return samples;
}

// Survivors are judged only up to some time before the end. But paths that free nothing have no
// blocks that are too young to tell, so where the growth is theirs it must be seen to go on.
static bool has_stopped_since(const struct search *search, const struct growth *growth) {
  double before = 0, since = 0;
  const double *work = search->period->work;
  ARRAY_EACH(leaf, search->chosen) {
    bool frees = false;
    ARRAY_EACH(batch, (*leaf)->batches)
      frees |= batch->died <= growth->end;
    before += frees ? 0 : leaf_change(*leaf, growth).bytes;
    since += frees ? 0 : batches_change(&(*leaf)->batches, growth->until, growth->end).bytes;
  }
  return before > growth->change.bytes / 3 &&
         since * (work[growth->until] - work[growth->from]) <
             before * (work[growth->end] - work[growth->until]) / 2;
}

// Returns whether the chosen leaves grow, by at least `samples`, and then takes them.
static bool test_chosen(struct search *search, enum proof proof, double samples) {
  search->batches.count = 0;
  leaves_gather(search->chosen.items, search->chosen.count, &search->batches);
  if (samples_of(search->chosen.items, search->chosen.count) < HINT_SAMPLES)
    return false;
  struct growth growth = growth_of_batches(search->period, &search->batches, proof);
  if (growth.change.bytes * growth.change.bytes < samples * growth.change.variance ||
      (growth.is_of_survivors && has_stopped_since(search, &growth)))
    return false;
  if (growth.trend == MAY_GROW && growth.change.bytes > search->hint.growth.change.bytes) {
    free(search->hint.leaves.items);
    search->hint = (struct suspect){.leaves = copy_of(&search->chosen), .growth = growth};
  }
  if (growth.trend != GROWS)
    return false;
  ARRAY_EACH(leaf, search->chosen)
    (*leaf)->is_taken = true;
  ARRAY_ADD(search->found, (struct suspect){.leaves = copy_of(&search->chosen), .growth = growth});
  return true;
}

static size_t choose(struct search *search, const struct node *node, bool with_settled) {
  search->chosen.count = 0;
  for (size_t i = 0; i < node->count; i++)
    if (!node->leaves[i]->is_taken && (with_settled || !node->leaves[i]->is_settled))
      ARRAY_ADD(search->chosen, node->leaves[i]);
  return search->chosen.count;
}

// Whether most of its paths have shown themselves to be bounded. The others are then likely to be
// so too, and to lack only the samples to show it.
static bool is_mostly_bounded(const struct node *node) {
  int balance = 0;
  for (size_t i = 0; i < node->count; i++)
    if (!node->leaves[i]->is_taken && node->leaves[i]->samples > 0)
      balance += node->leaves[i]->is_settled ? 1 : -1;
  return balance > 1;
}

// Tests the paths that are not known to be bounded, since the others' noise would hide a leak.
static bool test_open(struct search *search, const struct node *node) {
  if (is_mostly_bounded(node))
    return false;
  choose(search, node, false);
  if (test_chosen(search, PROOF_USUAL, 0))
    return true;
  if (is_bounded(search->period, &search->batches))
    ARRAY_EACH(leaf, search->chosen)
      (*leaf)->is_settled = true;
  return false;
}

// One buffer or queue may be fed by several paths, of which none grows on its own.
static bool test_mixture(struct search *search, const struct node *node) {
  size_t open = choose(search, node, false);
  // Of thousands of bounded paths some rise by chance, and picking those makes a straight line.
  if (open > 1 && is_mostly_bounded(node) &&
      test_chosen(search, PROOF_STRICT, (double)(node->count - open) / 4))
    return true;
  return choose(search, node, true) > fmax((double)open, 1) && test_chosen(search, PROOF_STRICT, 0);
}

// Makes one of the suspects from `first` on, with the node's parts that were too small to count.
static void merge(struct search *search, const struct node *node, size_t first) {
  struct suspect *into = &search->found.items[first];
  for (struct suspect *from = into + 1; from < search->found.items + search->found.count; from++) {
    ARRAY_EACH(leaf, from->leaves)
      ARRAY_ADD(into->leaves, *leaf);
    free(from->leaves.items);
    if (from->growth.change.bytes > into->growth.change.bytes)
      into->growth = from->growth;
  }
  search->found.count = first + 1;
  choose(search, node, false);
  ARRAY_EACH(leaf, search->chosen) {
    struct change change = leaf_change(*leaf, &into->growth);
    if (change.gained > 0 && change.lost == 0) {
      (*leaf)->is_taken = true;
      ARRAY_ADD(into->leaves, *leaf);
    }
  }
  struct growth whole = growth_of(search, &into->leaves);
  if (whole.trend == GROWS)
    into->growth = whole;
  else
    into->growth.change = growth_change(&into->growth, &search->batches);
}

// Whether the suspects from `first` on would all blame the node's function, or one of its callers.
static bool have_one_blame(const struct search *search, const struct node *node, size_t first) {
  for (size_t i = first; i < search->found.count; i++)
    ARRAY_EACH(leaf, search->found.items[i].leaves)
      if ((*leaf)->path.blamed < node_index(node, *leaf))
        return false;
  return true;
}

static bool is_healthy(const struct node *node) {
  double samples = 0;
  for (size_t i = 0; i < node->count; i++) {
    if (node->leaves[i]->is_taken)
      return false;
    samples += node->leaves[i]->is_settled || node->leaves[i]->samples == 0
                   ? node->leaves[i]->allocated
                   : 0;
  }
  return samples >= HINT_SAMPLES;
}

// From the leaves up, so that a leak is found on the longest path that shows it.
static void find_paths(struct search *search, const struct node *node) {
  for (struct node child = {0}; node_next_child(node, &child);)
    find_paths(search, &child);
  if (test_open(search, node))
    search->found.items[search->found.count - 1].node = *node;
}

// Merges the suspects that are parts of one leak. It walks the tree in the order of find_paths, so
// it meets those of `paths` in turn, and moves each to `search->found`.
static void join_paths(struct search *search, const struct node *node, suspect_list *paths) {
  size_t first = search->found.count, growing = 0, healthy = 0;
  for (struct node child = {0}; node_next_child(node, &child);) {
    size_t before = search->found.count;
    join_paths(search, &child, paths);
    growing += search->found.count > before;
    healthy += is_healthy(&child);
  }
  bool rest_grows = paths->count > 0 && paths->items->node.leaves == node->leaves &&
                    paths->items->node.count == node->count;
  if (rest_grows) {
    ARRAY_ADD(search->found, *paths->items++);
    paths->count--;
  }
  rest_grows = rest_grows || test_mixture(search, node);
  size_t count = search->found.count - first;
  // The parts of one object all leak, whereas most of what a dispatcher calls is healthy.
  size_t leaking = 0;
  for (size_t i = first; i < search->found.count; i++)
    leaking += search->found.items[i].leaves.count;
  bool are_parts =
      (count > 2 || rest_grows) && healthy < growing + rest_grows && 16 * leaking >= node->count;
  if (count > 1 && (are_parts || have_one_blame(search, node, first)) && !node_is_general(node))
    merge(search, node, first);
}

static int by_blame(const void *left, const void *right) {
  const struct call *a = path_blamed(&(*(struct leaf *const *)left)->path);
  const struct call *b = path_blamed(&(*(struct leaf *const *)right)->path);
  if (a->function != b->function)
    return a->function->id < b->function->id ? -1 : 1;
  return (a->source->line > b->source->line) - (a->source->line < b->source->line);
}

// One line that leaks a little for each of many callers is spread all over the tree.
static void find_sites(struct search *search, leaf_list *leaves) {
  if (leaves->count < 2)
    return;
  qsort(leaves->items, leaves->count, sizeof(void *), by_blame);
  for (size_t first = 0, count; first < leaves->count; first += count) {
    struct leaf **run = leaves->items + first;
    for (count = 1; first + count < leaves->count && by_blame(run, run + count) == 0;)
      count++;
    if (count == 1)
      continue;
    for (size_t i = 0; i < count; i++)
      run[i]->is_settled = is_bounded(search->period, &run[i]->batches);
    struct node site = {run, count, 0};
    if (!test_open(search, &site))
      test_mixture(search, &site);
  }
}

static int largest_first(const void *left, const void *right) {
  double a = ((const struct suspect *)left)->growth.change.bytes;
  double b = ((const struct suspect *)right)->growth.change.bytes;
  return (a < b) - (a > b);
}

suspect_list search_call_tree(const struct period *period, const leaf_list *leaves,
                              unseen_fall *unseen, const void *context) {
  enum { HANDOVERS_TRIED = 16 }; // each walks the tree
  struct search search = {.period = period};
  if (leaves->count == 0)
    return search.found;
  leaf_list by_site = copy_of(leaves);
  struct node root = call_tree_root(leaves);
  find_paths(&search, &root);
  suspect_list paths = search.found;
  search.found = (suspect_list){0};
  find_sites(&search, &by_site);
  join_paths(&search, &root, &(suspect_list){paths.items, paths.count, 0});
  free(paths.items);
  if (search.found.count > 0)
    qsort(search.found.items, search.found.count, sizeof *search.found.items, largest_first);
  if (search.hint.leaves.count > 0)
    ARRAY_ADD(search.found, search.hint);

  struct handover handover = {0};
  struct growth tried = {0};
  ARRAY_EACH(suspect, search.found)
    handover.all_rises += suspect->growth.change.bytes;
  for (size_t i = 0; i < search.found.count; i++) {
    struct suspect *suspect = &search.found.items[i];
    // What falls may have been filled only during start-up.
    struct growth later = suspect->growth;
    if (later.from < period->settled && period->settled < later.until)
      later.from = period->settled;
    if (i < HANDOVERS_TRIED && (later.from != tried.from || later.end != tried.end)) {
      tried = later;
      handover.fall = handover_fall(&root, later.from, later.end);
      handover.fall.bytes += unseen(context, leaves, &later);
    }
    search.batches.count = 0;
    leaves_gather(suspect->leaves.items, suspect->leaves.count, &search.batches);
    suspect->is_handover = handover_excuses(&handover, growth_change(&later, &search.batches));
  }
  free(by_site.items);
  free(search.chosen.items);
  free(search.batches.items);
  return search.found;
}
