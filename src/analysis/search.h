// Finds the parts of a call tree that grow: one for each leak, however many paths it has.
#ifndef ANALYSIS_SEARCH_H
#define ANALYSIS_SEARCH_H

#include "src/analysis/call_tree.h"

struct suspect {
  leaf_list leaves;
  struct growth growth;
  struct node node; // where the search found it
  bool is_handover; // as much has fallen elsewhere
};

typedef ARRAY(struct suspect) suspect_list;

// Bytes that went between two points, without any row's showing it.
typedef double unseen_fall(const void *context, const leaf_list *leaves,
                           const struct growth *growth);

// Searches the leaves that are not yet taken, and takes some. The largest comes first. One that
// only MAY_GROW, if any, comes last, and takes none. Free each `leaves.items`, and the list's.
suspect_list search_call_tree(const struct period *period, const leaf_list *leaves,
                              unseen_fall *unseen, const void *context);

#endif
