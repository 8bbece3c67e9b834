#include "src/analysis/folding.h"

#include <fnmatch.h>
#include <regex.h>
#include <string.h>

#include "src/analysis/names.h"
#include "src/common/hash.h"

// The last part of a wrapper's name. `*_alloc` is absent: it is as often a constructor.
static const char allocator_pattern[] =
    "(malloc|calloc|realloc|memalign|aligned_alloc|strn?dup|memdup|asprintf|[xz]alloc)"
    "(_?([0-9]+|[fnxz]|nn|aligned|array|checked|impl|internal|nothrow|or_die|or_null|printf|raw|"
    "num|safe|size|usable|wrapper|zero))*_?$|"
    "^(operator new|__r(ust|dl|g)_|(re)?palloc|(MemoryContext|AllocSet)Alloc|apr?_pc?alloc|"
    "ngx_(pn?)?alloc|g_slice_alloc|_obstack_|luaM_|l_alloc$|_PyObject_(New|GC_)|"
    "PyType_GenericAlloc|_PyType_AllocNoTrack)";

// The rest are shell patterns. General containers and strings may call back into the program.
// clang-format off
static const char *const container_names[] = {
    "std::*", "__gnu_cxx::*", "__cxa_*", "boost::container::*", "boost::unordered::*",
    "absl::*container_internal::*", "QArrayData::*", "llvm::SmallVector*",
    "runtime.*", "bytes.*", "strings.*",
    "sds*", "_sds*", "hi_sds*", "g_string_*", "g_array_*", "g_ptr_array_*", "_start"};
// clang-format on

static const char *const rust_library_names[] = {"alloc::*", "core::*", "hashbrown::*"};

static const char *const library_sources[] = {
    "*/include/c++/*", "/rustc/*/library/*", "*/rustlib/src/*", "*/hashbrown-*/src/*",
    "library/alloc/*", "library/core/*",     "library/std/*"};

static const char *const runtime_modules[] = {"libc.so*",     "libc-2.*",      "ld-*.so*",
                                              "libpthread*",  "libstdc++.so*", "libc++*.so*",
                                              "libgcc_s.so*", "libstd-*.so",   "libjemalloc.so*",
                                              "libtcmalloc*", "libmimalloc*"};

enum role { OWN_LOGIC = 1, UNNAMED, ALLOCATOR, LIBRARY, DECLARED_WRAPPER };

struct folding {
  bool off;
  regex_t allocators;
  ARRAY(regex_t) wrappers;
  struct map roles; // by a hash of function, file and module
};

char *fold_pattern_problem(const char *pattern) {
  regex_t compiled;
  int error = regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB);
  if (error == 0) {
    regfree(&compiled);
    return *pattern == '\0' ? must_copy_text("it is empty") : NULL;
  }
  char message[128];
  regerror(error, &compiled, message, sizeof message);
  return must_copy_text(message);
}

bool frame_next(const struct profile *profile, const struct profile_sample *sample,
                struct frame_cursor *cursor, struct source_frame *frame) {
  for (; cursor->location < sample->depth; cursor->location++, cursor->line = 0) {
    const struct profile_location *at =
        &profile->locations.items[sample->locations[cursor->location]];
    if (cursor->line < at->line_count) {
      frame->source = &at->lines[cursor->line++];
      frame->module = at->mapping == 0 ? "" : profile->mappings.items[at->mapping - 1].path;
      return true;
    }
  }
  return false;
}

struct folding *folding_new(const struct fold_rules *rules) {
  struct folding *folding = NEW(struct folding);
  folding->off = rules->off;
  regcomp(&folding->allocators, allocator_pattern, REG_EXTENDED | REG_NOSUB | REG_ICASE);
  ARRAY_RESERVE(folding->wrappers, rules->wrappers.count);
  ARRAY_EACH(pattern, rules->wrappers) {
    regex_t *next = &folding->wrappers.items[folding->wrappers.count];
    folding->wrappers.count += regcomp(next, *pattern, REG_EXTENDED | REG_NOSUB) == 0;
  }
  return folding;
}

void folding_free(struct folding *folding) {
  ARRAY_EACH(wrapper, folding->wrappers)
    regfree(wrapper);
  regfree(&folding->allocators);
  free(folding->wrappers.items);
  map_clear(&folding->roles);
  free(folding);
}

static bool matches_any(const char *text, const char *const *patterns, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (fnmatch(patterns[i], text, 0) == 0)
      return true;
  return false;
}

#define MATCHES(text, patterns) matches_any(text, patterns, COUNT_OF(patterns))

// Only C++ names end with parameters. A C++ program may well have a namespace called `core`.
static bool is_cxx(const char *function) {
  const char *close = strrchr(function, ')');
  return close != NULL && (close[1] == '\0' || close[1] == ' ');
}

static enum role find_role(const struct folding *folding, struct source_frame frame,
                           const char *bare) {
  const char *full = frame.source->function;
  ARRAY_EACH(wrapper, folding->wrappers)
    if (regexec(wrapper, bare, 0, NULL, 0) == 0 || regexec(wrapper, full, 0, NULL, 0) == 0)
      return DECLARED_WRAPPER;
  if (MATCHES(basename(frame.module), runtime_modules) ||
      MATCHES(frame.source->file, library_sources))
    return LIBRARY;
  if (name_is_address(full))
    return UNNAMED;
  if (MATCHES(bare, container_names) || (MATCHES(bare, rust_library_names) && !is_cxx(full)))
    return LIBRARY;
  const char *scope = strrchr(bare, ':');
  bool allocates = regexec(&folding->allocators, scope == NULL ? bare : scope + 1, 0, NULL, 0) == 0;
  return allocates ? ALLOCATOR : OWN_LOGIC;
}

// Strings are interned, so the lines of one function share an entry.
static enum role role_of(struct folding *folding, struct source_frame frame) {
  uint64_t hash =
      hash_add(hash_mix((uintptr_t)frame.source->function), (uintptr_t)frame.source->file);
  hash = hash_mix(hash_add(hash, (uintptr_t)frame.module));
  enum role role = (uintptr_t)map_find(&folding->roles, hash, NULL, NULL);
  if (role == 0) {
    char *bare = name_bare(frame.source->function);
    role = find_role(folding, frame, bare);
    free(bare);
    map_add(&folding->roles, hash, (void *)(uintptr_t)role);
  }
  return role;
}

// Whatever a declared wrapper calls is part of it too.
static uint32_t frames_in_declared_wrappers(struct folding *folding, const struct profile *profile,
                                            const struct profile_sample *sample) {
  uint32_t count = 0;
  struct frame_cursor cursor = {0};
  struct source_frame frame;
  for (uint32_t i = 1; folding->wrappers.count > 0 && frame_next(profile, sample, &cursor, &frame);
       i++)
    count = role_of(folding, frame) == DECLARED_WRAPPER ? i : count;
  return count;
}

// In a stripped library, a wrapper's static helpers have no names. They are known by their caller.
static bool serves_allocator(struct folding *folding, const struct profile *profile,
                             const struct profile_sample *sample, struct frame_cursor cursor,
                             const char *module) {
  enum { MAX_HELPERS = 3 };
  struct source_frame caller;
  for (int i = 0; i < MAX_HELPERS && frame_next(profile, sample, &cursor, &caller); i++) {
    enum role role = role_of(folding, caller);
    if (caller.module != module || role != UNNAMED)
      return caller.module == module && role == ALLOCATOR;
  }
  return false;
}

struct source_frame folding_find_site(struct folding *folding, const struct profile *profile,
                                      const struct profile_sample *sample, uint32_t *folded) {
  static const struct source_line nowhere = {"[no stack]", "", "", 0};
  struct source_frame leaf = {&nowhere, ""}, frame;
  struct frame_cursor cursor = {0};
  uint32_t declared = frames_in_declared_wrappers(folding, profile, sample);
  for (*folded = 0; frame_next(profile, sample, &cursor, &frame); ++*folded) {
    if (*folded == 0)
      leaf = frame;
    enum role role = folding->off         ? OWN_LOGIC
                     : *folded < declared ? DECLARED_WRAPPER
                                          : role_of(folding, frame);
    if (role == OWN_LOGIC ||
        (role == UNNAMED && !serves_allocator(folding, profile, sample, cursor, frame.module)))
      return frame;
  }
  *folded = 0; // the runtime allocated this for itself
  return leaf;
}
