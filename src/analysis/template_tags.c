#include "src/analysis/template_tags.h"

#include <ctype.h>
#include <string.h>

#include "src/analysis/names.h"
#include "src/common/hash.h"

enum { LONGEST_WORD = 24 };

struct instance {
  const char *function;
  char *bare, *templated;
};

static int by_names(const void *left, const void *right) {
  const struct instance *a = left, *b = right;
  int order = strcmp(a->bare, b->bare);
  return order != 0 ? order : strcmp(a->templated, b->templated);
}

static bool is_in_word(char letter) {
  return isalnum((unsigned char)letter) || letter == '_' || letter == ':';
}

// The start of the word of `one` at which the two differ, or 0 if they are equal.
static size_t parting(const struct instance *one, const struct instance *other) {
  const char *ours = one->templated, *theirs = other->templated;
  size_t at = 0;
  while (ours[at] != '\0' && ours[at] == theirs[at])
    at++;
  if (ours[at] == theirs[at])
    return 0;
  while (at > 0 && is_in_word(ours[at - 1]))
    at--;
  return at;
}

// Without its namespaces.
static void print_word(FILE *out, const char *text) {
  text += strspn(text, " ,");
  size_t end = !is_in_word(*text) && *text != '\0', start = 0;
  for (; is_in_word(text[end]); end++)
    start = text[end] == ':' ? end + 1 : start;
  fprintf(out, "%s%.*s", ftell(out) > 0 ? ", " : "", (int)min_u64(end - start, LONGEST_WORD),
          text + start);
}

// Sorted names differ earliest between the first and the last, and latest between neighbours.
static char *tag_of(const struct instance *each, const struct instance *first,
                    const struct instance *last) {
  size_t earliest = parting(first, last);
  size_t latest = max_u64(each > first ? parting(each, each - 1) : 0,
                          each < last ? parting(each, each + 1) : 0);
  if (earliest == 0)
    return NULL;
  char *tag;
  FILE *out = must_open_text(&tag, &(size_t){0});
  print_word(out, each->templated + earliest);
  if (latest > earliest)
    print_word(out, each->templated + latest);
  must_close_text(out);
  return tag;
}

struct map template_tags_of(const struct recording *recording) {
  ARRAY(struct instance) all = {0};
  struct map seen = {0}, tags = {0};
  ARRAY_EACH(frame, recording->frames) {
    for (uint32_t i = 0; i < frame->line_count && frame->kind == FRAME_NATIVE; i++) {
      const char *function = frame->lines[i].function;
      uint64_t hash = hash_mix((uintptr_t)function);
      if (strchr(function, '<') == NULL || map_find(&seen, hash, NULL, NULL) != NULL)
        continue;
      map_add(&seen, hash, (void *)function);
      ARRAY_ADD(all, (struct instance){function, name_bare(function), name_templated(function)});
    }
  }
  if (all.count > 0)
    qsort(all.items, all.count, sizeof *all.items, by_names);
  for (size_t first = 0, last = 0, i = 0; i < all.count; i++) {
    if (i == 0 || i > last)
      for (first = last = i;
           last + 1 < all.count && strcmp(all.items[last + 1].bare, all.items[i].bare) == 0;)
        last++;
    char *tag = tag_of(&all.items[i], &all.items[first], &all.items[last]);
    if (tag != NULL)
      map_add(&tags, hash_mix((uintptr_t)all.items[i].function), tag);
  }
  ARRAY_EACH(instance, all) {
    free(instance->bare);
    free(instance->templated);
  }
  free(all.items);
  map_clear(&seen);
  return tags;
}

const char *template_tag(const struct map *tags, const char *function) {
  return map_find(tags, hash_mix((uintptr_t)function), NULL, NULL);
}
