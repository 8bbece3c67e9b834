// Short names leave template arguments out. Where that makes two functions look alike, a tag of the
// arguments in which they differ tells them apart: "Pool::add [Order]".
#ifndef ANALYSIS_TEMPLATE_TAGS_H
#define ANALYSIS_TEMPLATE_TAGS_H

#include "src/model/recording.h"

// Free the result with map_free_items.
struct map template_tags_of(const struct recording *recording);

// `function` is the recording's own string. NULL if it needs no tag.
const char *template_tag(const struct map *tags, const char *function);

#endif
