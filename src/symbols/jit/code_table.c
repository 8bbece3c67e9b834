#include "src/symbols/jit/code_table.h"

#include <string.h>

#include "src/base/interner.h"

// A level holds this many times what the one before it does. Few, large levels keep look-ups
// short, and merging is sequential and cheap.
enum { PENDING_LIMIT = 32, LEVEL_GROWTH = 16 };

// The most candidates that are examined for one address. Any more are assumed to have other names.
enum { MOST_DOUBTS_SEEN = 64 };

// How much later than a sample a runtime's own time stamp may be, through converting clocks.
#define CLOCK_TOLERANCE MILLISECOND

void code_table_free(struct code_table *table) {
  free(table->codes.items);
  free(table->lines.items);
  free(table->pending.items);
  for (size_t i = 0; i < CODE_TABLE_LEVELS; i++)
    free(table->levels[i].items);
}

const char *code_table_text(struct code_table *table, const char *text, size_t length) {
  if (table->text_size > CODE_TABLE_MAX_TEXT)
    return "";
  char copy[CODE_TABLE_MAX_NAME + 1];
  length = min_u64(length, CODE_TABLE_MAX_NAME);
  memcpy(copy, text, length);
  copy[length] = '\0';
  size_t known = table->strings->by_id.count;
  const char *pooled = intern(table->strings, copy);
  table->text_size += table->strings->by_id.count > known ? length + sizeof(struct map_slot) : 0;
  return pooled;
}

static void merge_pending(struct code_table *table) {
  range_table_sort(&table->pending);
  range_table *full = &table->pending;
  size_t limit = PENDING_LIMIT;
  for (size_t i = 0; i < CODE_TABLE_LEVELS && full->count >= limit; i++, limit *= LEVEL_GROWTH) {
    range_table_merge(&table->levels[i], full);
    full = &table->levels[i];
  }
}

void code_table_add(struct code_table *table, struct jit_code code, uint64_t size) {
  if (table->full_since == 0 &&
      (table->codes.count >= CODE_TABLE_MAX_ENTRIES || table->text_size > CODE_TABLE_MAX_TEXT))
    table->full_since = max_u64(code.arrived.earliest, 1);
  if (table->full_since != 0 || code.start + size <= code.start)
    return;
  range_table_add(&table->pending, code.start, code.start + size, table->codes.count);
  ARRAY_ADD(table->codes, code);
  if (table->pending.count == PENDING_LIMIT)
    merge_pending(table);
}

// Each level is older than the one before, so none need be searched once `*settled` is set. That
// keeps the long history of a much reused address out of most searches.
static void visit_newest(const struct code_table *table, uint64_t address, range_guide *guide,
                         range_visitor *visit, void *context, struct jit_code *const *settled) {
  ARRAY_EACH(range, table->pending)
    if (address - range->start < range->end - range->start)
      visit(range, context);
  for (size_t i = 0; i < CODE_TABLE_LEVELS && *settled == NULL; i++)
    range_table_explore(&table->levels[i], address, guide, visit, context);
}

struct search {
  struct jit_code *codes;
  uint64_t time;
  struct jit_code *certain;                  // the last to have surely arrived by `time`
  struct jit_code *first_doubt, *last_doubt; // of those that may have
  struct jit_code *next;                     // the first to arrive after it
};

static void weigh(const struct range *range, void *context) {
  struct search *search = context;
  struct jit_code *code = &search->codes[range->value];
  if (code->arrived.latest <= search->time) {
    if (search->certain == NULL || code > search->certain)
      search->certain = code;
  } else if (code->arrived.earliest <= search->time) {
    if (search->first_doubt == NULL || code < search->first_doubt)
      search->first_doubt = code;
    if (search->last_doubt == NULL || code > search->last_doubt)
      search->last_doubt = code;
  } else if (search->next == NULL || code < search->next) {
    search->next = code;
  }
}

// Code arrives at one address in the order of its times, so the first and last of a run bound the
// times of all in it.
static enum range_choice guide_search(const struct range *low, const struct range *high,
                                      void *context) {
  const struct search *search = context;
  const struct jit_code *first = &search->codes[low->value], *last = &search->codes[high->value];
  if (first->arrived.latest <= search->time && last->arrived.latest <= search->time)
    return search->certain != NULL && search->certain >= last ? RANGES_SKIP : RANGES_LAST_BACKWARDS;
  if (first->arrived.earliest > search->time && last->arrived.earliest > search->time)
    return search->next != NULL && search->next <= first ? RANGES_SKIP : RANGES_FIRST_ONWARDS;
  bool all_in_doubt =
      first->arrived.latest > search->time && last->arrived.earliest <= search->time;
  if (!all_in_doubt || search->last_doubt == NULL || search->last_doubt < last)
    return RANGES_LAST_BACKWARDS;
  return search->first_doubt <= first ? RANGES_SKIP : RANGES_FIRST_ONWARDS;
}

static struct search search_at(struct code_table *table, uint64_t address, uint64_t time) {
  struct search search = {.codes = table->codes.items, .time = time};
  visit_newest(table, address, guide_search, weigh, &search, &search.certain);
  return search;
}

struct jit_code *code_table_newest(struct code_table *table, uint64_t address) {
  return search_at(table, address, UINT64_MAX).certain;
}

bool code_table_remove(struct code_table *table, uint64_t start, uint64_t time,
                       struct jit_code *removed) {
  struct jit_code *code = code_table_newest(table, start);
  if (code == NULL || code->start != start || code->removed_at != 0)
    return false;
  *removed = *code;
  code->removed_at = max_u64(time, 1);
  return true;
}

static void describe(const struct code_table *table, const struct jit_code *code, uint64_t address,
                     struct source_line *line) {
  size_t low = code->first_line, high = low + code->line_count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (table->lines.items[middle].offset <= address - code->start)
      low = middle + 1;
    else
      high = middle;
  }
  const struct code_line *place = low > code->first_line ? &table->lines.items[low - 1] : NULL;
  *line = (struct source_line){code->name, code->name,
                               place != NULL ? place->file : intern(table->strings, ""),
                               place != NULL ? place->line : 0};
}

// The names that may have been at an address, from the oldest to the newest.
struct doubt {
  const struct search *search;
  const char *oldest, *newest, *other;
  bool more;
  size_t seen;
};

static void collect_names(const struct range *range, void *context) {
  struct doubt *doubt = context;
  const struct jit_code *code = &doubt->search->codes[range->value];
  if (code < doubt->search->first_doubt || code > doubt->search->last_doubt)
    return;
  doubt->more |= ++doubt->seen > MOST_DOUBTS_SEEN;
  if (code->name == doubt->oldest || code->name == doubt->newest)
    return;
  doubt->more |= doubt->other != NULL && doubt->other != code->name;
  doubt->other = code->name;
}

static enum range_choice guide_collection(const struct range *low, const struct range *high,
                                          void *context) {
  const struct doubt *doubt = context;
  const struct search *search = doubt->search;
  bool is_outside = &search->codes[high->value] < search->first_doubt ||
                    &search->codes[low->value] > search->last_doubt;
  return doubt->more || is_outside ? RANGES_SKIP : RANGES_FIRST_ONWARDS;
}

static char *join_names(const struct doubt *doubt) {
  const char *middle = doubt->more ? "..." : doubt->other;
  if (middle == NULL || doubt->oldest == doubt->newest)
    return must_format("%s or %s", doubt->oldest, middle == NULL ? doubt->newest : middle);
  return must_format("%s or %s or %s", doubt->oldest, middle, doubt->newest);
}

bool code_table_resolve(struct code_table *table, uint64_t address, uint64_t time,
                        struct source_line *line) {
  if (table->full_since != 0 && time >= table->full_since)
    return false;
  struct search search = search_at(table, address, time);
  const struct jit_code *code = search.certain;
  if (code != NULL && code->removed_at != 0 && code->removed_at <= time)
    code = NULL;
  if (code == NULL)
    code = search.first_doubt;
  // Runtimes without time stamps may publish long after the event: the JVM does so as it exits.
  if (code == NULL && search.next != NULL &&
      (search.next->arrived.earliest != search.next->arrived.latest ||
       search.next->arrived.latest - time <= CLOCK_TOLERANCE))
    code = search.next;
  if (code == NULL)
    return false;
  describe(table, code, address, line);
  if (search.last_doubt == NULL || search.last_doubt <= code)
    return true;
  struct doubt doubt = {&search, code->name, search.last_doubt->name, NULL, false, 0};
  visit_newest(table, address, guide_collection, collect_names, &doubt, &(struct jit_code *){NULL});
  if (doubt.oldest != doubt.newest || doubt.other != NULL || doubt.more) {
    const char *name = intern_and_free(table->strings, join_names(&doubt));
    *line = (struct source_line){name, name, intern(table->strings, ""), 0};
  }
  return true;
}
