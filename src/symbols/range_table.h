// Address ranges, which may overlap, searchable in logarithmic time once sorted.
#ifndef SYMBOLS_RANGE_TABLE_H
#define SYMBOLS_RANGE_TABLE_H

#include "src/base/memory.h"

struct range {
  uint64_t start, end;
  uint64_t value;
  uint64_t left_end; // the highest end in the lower half that a binary search skips from here
};

// All zeros is empty; free `items` when done.
typedef ARRAY(struct range) range_table;

// Ignores an empty range. The table must be sorted again before it is searched.
void range_table_add(range_table *table, uint64_t start, uint64_t end, uint64_t value);
void range_table_sort(range_table *table);

// Moves all of `from` into `into`, in linear time. Both are sorted, and so is the result.
void range_table_merge(range_table *into, range_table *from);

// Visits each range that holds `address`, by rising start.
typedef void range_visitor(const struct range *range, void *context);
void range_table_visit(const range_table *table, uint64_t address, range_visitor *visit,
                       void *context);

// The same in no fixed order. Ranges that share a start, of which there may be very many,
// keep the order in which they were added, and `guide` is asked about each run of them, by its two
// ends.
enum range_choice { RANGES_SKIP, RANGES_FIRST_ONWARDS, RANGES_LAST_BACKWARDS };
typedef enum range_choice range_guide(const struct range *first, const struct range *last,
                                      void *context);
void range_table_explore(const range_table *table, uint64_t address, range_guide *guide,
                         range_visitor *visit, void *context);

// Of the ranges that hold `address`, the one that starts last and was added first; or NULL.
const struct range *range_table_find(const range_table *table, uint64_t address);

#endif
