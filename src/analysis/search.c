#include "src/analysis/search.h"

#include <math.h>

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
  return growth_of_batches(search->period, &search->batches);
}

static double samples_of(struct leaf *const *leaves, size_t count) {
  double samples = 0;
  for (size_t i = 0; i < count; i++)
    samples += leaves[i]->samples;
  return samples;
}

// Returns whether the chosen leaves grow, and then takes them.
static bool test_chosen(struct search *search) {
  if (samples_of(search->chosen.items, search->chosen.count) < HINT_SAMPLES)
    return false;
  struct growth growth = growth_of(search, &search->chosen);
  if (growth.trend == MAY_GROW && growth.change.bytes > search->hint.growth.change.bytes) {
    free(search->hint.leaves.items);
    search->hint = (struct suspect){copy_of(&search->chosen), growth};
  }
  if (growth.trend != GROWS)
    return false;
  ARRAY_EACH(leaf, search->chosen)
    (*leaf)->is_taken = true;
  ARRAY_ADD(search->found, (struct suspect){copy_of(&search->chosen), growth});
  return true;
}

static size_t choose(struct search *search, const struct node *node, bool with_noisy) {
  search->chosen.count = 0;
  for (size_t i = 0; i < node->count; i++)
    if (!node->leaves[i]->is_taken && (with_noisy || !node->leaves[i]->is_noisy))
      ARRAY_ADD(search->chosen, node->leaves[i]);
  return search->chosen.count;
}

// Tests what no finding below explains: first without the caches and queues that would drown a
// leak spread over small paths, and then whole, since one buffer may pass from path to path.
static bool test_rest(struct search *search, const struct node *node) {
  size_t quiet = choose(search, node, false);
  if (test_chosen(search))
    return true;
  double freed = 0;
  ARRAY_EACH(leaf, search->chosen)
    freed += (*leaf)->freed;
  ARRAY_EACH(leaf, search->chosen)
    (*leaf)->is_noisy = freed >= PROOF_SAMPLES;
  return choose(search, node, true) > quiet && test_chosen(search);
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
    into->growth.change = batches_change(search->batches.items, search->batches.count,
                                         into->growth.age, into->growth.from, into->growth.until);
}

// Whether the suspects from `first` on would all blame the node's function, or one of its callers.
static bool have_one_blame(const struct search *search, const struct node *node, size_t first) {
  for (size_t i = first; i < search->found.count; i++)
    ARRAY_EACH(leaf, search->found.items[i].leaves)
      if ((*leaf)->path.blamed < node_index(node, *leaf))
        return false;
  return true;
}

static bool is_busy(const struct node *node) {
  double blocks = 0;
  for (size_t i = 0; i < node->count; i++)
    blocks += node->leaves[i]->allocated;
  return blocks >= PROOF_SAMPLES;
}

static void visit(struct search *search, const struct node *node) {
  if (samples_of(node->leaves, node->count) < HINT_SAMPLES)
    return;
  size_t first = search->found.count, growing = 0, healthy = 0;
  for (struct node child = {0}; node_next_child(node, &child);) {
    size_t before = search->found.count;
    visit(search, &child);
    growing += search->found.count > before;
    healthy += search->found.count == before && is_busy(&child);
  }
  bool rest_grows = test_rest(search, node);
  size_t count = search->found.count - first;
  // The parts of one object all leak, whereas most of what a dispatcher calls is healthy.
  bool are_parts = (count > 2 || rest_grows) && healthy < growing + rest_grows;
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
static void visit_sites(struct search *search, leaf_list *leaves) {
  qsort(leaves->items, leaves->count, sizeof(void *), by_blame);
  for (size_t first = 0, count; first < leaves->count; first += count) {
    struct leaf **run = leaves->items + first;
    for (count = 1; first + count < leaves->count && by_blame(run, run + count) == 0;)
      count++;
    if (choose(search, &(struct node){run, count, 0}, true) > 1)
      test_chosen(search);
  }
}

// What the largest nodes that fall steadily have lost.
static struct change steady_fall(struct search *search, const struct node *node, int from, int to) {
  struct change fall = {0};
  if (samples_of(node->leaves, node->count) < HINT_SAMPLES || choose(search, node, true) == 0)
    return fall;
  struct curve *curve = NEW(struct curve);
  search->batches.count = 0;
  leaves_gather(search->chosen.items, search->chosen.count, &search->batches);
  curve_init(curve, &search->batches, 0);
  struct change change = curve_change(curve, from, to);
  bool falls = falls_steadily(curve, from, to);
  free(curve);
  if (falls)
    return (struct change){.bytes = -change.bytes, .variance = change.variance};
  for (struct node child = {0}; change.lost > 0 && node_next_child(node, &child);) {
    struct change part = steady_fall(search, &child, from, to);
    fall.bytes += part.bytes;
    fall.variance += part.variance;
  }
  return fall;
}

// Whether as much fell elsewhere as the suspect rose. Each fall excuses one rise only.
static bool is_handover(const struct suspect *suspect, struct change fall, double *spent) {
  struct change rise = suspect->growth.change;
  double left = fall.bytes - *spent, excess = rise.bytes - left;
  if (left < rise.bytes / 2 || (excess > rise.bytes / 4 &&
                                excess * excess > PROOF_SAMPLES * (rise.variance + fall.variance)))
    return false;
  *spent += rise.bytes;
  return true;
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
  suspect_list kept = {0};
  if (leaves->count == 0)
    return kept;
  leaf_list by_site = copy_of(leaves);
  struct node root = call_tree_root(leaves);
  visit(&search, &root);
  visit_sites(&search, &by_site);
  if (search.found.count > 0)
    qsort(search.found.items, search.found.count, sizeof *search.found.items, largest_first);
  if (search.hint.leaves.count > 0)
    ARRAY_ADD(search.found, search.hint);

  double spent = 0;
  struct change fall = {0};
  for (size_t i = 0; i < search.found.count; i++) {
    struct suspect *suspect = &search.found.items[i];
    if (i < HANDOVERS_TRIED) {
      fall = steady_fall(&search, &root, suspect->growth.from, suspect->growth.until);
      fall.bytes += unseen(context, leaves, &suspect->growth);
    }
    if (is_handover(suspect, fall, &spent))
      free(suspect->leaves.items);
    else
      ARRAY_ADD(kept, *suspect);
  }
  free(by_site.items);
  free(search.found.items);
  free(search.chosen.items);
  free(search.batches.items);
  return kept;
}
