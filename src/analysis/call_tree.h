// All stacks merged by function from the root down, without the folded wrappers: a flame graph.
#ifndef ANALYSIS_CALL_TREE_H
#define ANALYSIS_CALL_TREE_H

#include "src/analysis/analysis.h"

struct call_node {
  uint32_t parent, name; // a parent comes before its children
  struct estimate own[MEASURE_COUNT];
};

// Node 0 is the root. Names belong to the recording.
struct call_tree {
  ARRAY(struct call_node) nodes;
  ARRAY(const char *) names;
};

struct call_tree call_tree_of(const struct analysis *analysis);
void call_tree_clear(struct call_tree *tree);

#endif
