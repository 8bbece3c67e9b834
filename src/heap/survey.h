// One reading of a process's memory: its RSS, and which pages of its mappings, stacks, static data
// and large blocks are resident. The draining thread begins and applies it; another fills it in.
#ifndef HEAP_SURVEY_H
#define HEAP_SURVEY_H

#include "src/base/page_range.h"
#include "src/heap/rows.h"

// What a process keeps from one survey to the next. All zeros is before the first.
struct survey_state {
  uint64_t main_stack;     // its address, once known
  uint64_t ranges_hash;    // of those whose pages were last read
  int64_t untouched;       // bytes of large blocks that were not resident then
  struct rss rss;          // as it was then
  struct rss_reading last; // the parts that this gave
  bool shares_little;      // with its parent, which can only become less
  uint8_t retries;
};

struct surveyed_item {
  enum { ITEM_MAPPING, ITEM_STACK, ITEM_BLOCK, ITEM_STATIC_DATA, ITEM_MAIN_STACK } kind;
  uint64_t address, time; // a mapping's or a sample's, to find it again
  uint64_t size;
  double weight;
};

struct survey {
  // What to read.
  ARRAY(struct page_range) ranges;   // a range's tag is its index in `items`
  ARRAY(struct surveyed_item) items; // the first is the main stack, whose range is left empty
  bool wants_pages, count_forked;
  struct rss unchanged; // if the RSS is still this, its pages need no reading; or all zeros

  // What the reader found.
  uint64_t time, cpu_time;
  struct rss rss;
  uint64_t main_stack; // also given, if known
  int64_t forked;
  enum { SURVEY_FAILED, SURVEY_RSS_ONLY, SURVEY_UNCHANGED, SURVEY_REFUSED, SURVEY_WHOLE } outcome;

  // As of its beginning.
  uint64_t ranges_hash;
  int64_t heap, overhead;
};

// Fills in what to read.
void survey_begin(struct survey *survey, struct process *process, uint64_t now);

// Call once all events from before the reading have been applied. Returns false if the reading was
// spoilt by memory that moved meanwhile, and should be taken again.
bool survey_apply(const struct survey *survey, struct process *process);

void survey_clear(struct survey *survey);

// For a process that is about to end. What it has unmapped or freed leaves its rows of resident
// bytes, and the rest stays as last read.
void survey_end_process(struct process *process);

// Frees what surveys are made from. The rows keep their figures.
void survey_forget_process(struct process *process);

#endif
