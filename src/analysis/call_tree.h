// The rows of one kind in a group of processes, sorted by their paths from the outermost call. So
// each node of the call tree is a run of them, and a step down is either to a function or to one
// of its lines.
#ifndef ANALYSIS_CALL_TREE_H
#define ANALYSIS_CALL_TREE_H

#include "src/analysis/frames.h"
#include "src/analysis/growth.h"

struct leaf {
  const struct row *row;
  struct path path;
  batch_list batches; // those that were live at some point
  double samples;     // in the batches
  double allocated;   // samples in all, however brief
  double error_share; // of their variance; the rest only keeps a few blocks from being proof
  bool is_taken;      // by a finding
  bool is_settled;    // it is on a path that has shown itself to be bounded
};

typedef ARRAY(struct leaf *) leaf_list;

// Leaves whose paths agree in their first `steps` steps, and no further.
struct node {
  struct leaf **leaves;
  size_t count;
  uint32_t steps;
};

// Also appends all of the row's batches to `all`, unless that is NULL.
struct leaf *leaf_new(const struct recording *recording, const struct row *row,
                      const struct path *path, const struct axis *axis, batch_list *all);
void leaves_free(leaf_list *leaves);

struct change leaf_change(const struct leaf *leaf, const struct growth *growth);

// Appends their batches.
void leaves_gather(struct leaf *const *leaves, size_t count, batch_list *batches);

// Sorts the leaves, of which there is at least one.
struct node call_tree_root(const leaf_list *leaves);

// Visits the children of a node. Start with `child` all zeros.
bool node_next_child(const struct node *node, struct node *child);

// How many calls, from the outermost, the leaves share; and where the innermost of those is in the
// path of one of them.
static inline uint32_t node_depth(const struct node *node) {
  return (node->steps + 1) / 2;
}

static inline uint32_t node_index(const struct node *node, const struct leaf *leaf) {
  return (uint32_t)leaf->path.calls.count - node_depth(node);
}

// Whether unrelated work meets there: in main, a thread's function, or a library's event loop.
bool node_is_general(const struct node *node);

#endif
