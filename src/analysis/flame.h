// All stacks merged by function from the root down, without the folded wrappers: a flame graph.
#ifndef ANALYSIS_FLAME_H
#define ANALYSIS_FLAME_H

#include "src/analysis/analysis.h"

struct flame_node {
  uint32_t parent, name; // a parent comes before its children
  struct estimate own[MEASURE_COUNT];
};

// Ids in `names`, each once.
typedef ARRAY(uint32_t) name_list;

// Node 0 is the root.
struct flame {
  ARRAY(struct flame_node) nodes;
  struct interner names;            // of the nodes, and of the frames that are folded away
  ARRAY(const struct call *) calls; // for each name, the first call that had it; or NULL
  name_list folded;
  ARRAY(name_list) sites; // for each of the analysis's sites, the names on any of its stacks
};

struct flame flame_of(const struct analysis *analysis);
void flame_clear(struct flame *flame);

#endif
