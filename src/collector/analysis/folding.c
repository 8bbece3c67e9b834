#include "src/collector/analysis/folding.h"

#include <fnmatch.h>
#include <regex.h>
#include <string.h>

#include "src/collector/analysis/names.h"
#include "src/common/hash.h"

// Shell patterns for bare names. `*_alloc` is absent: it is as often a constructor as a wrapper.
static const char *const allocator_names[] = {"*[mMcC]alloc",
                                              "*[mMcC]alloc[0-9_A-Z]*",
                                              "*[rR]ealloc",
                                              "*[rR]ealloc[0-9_A-Z]*",
                                              "*reallocarray",
                                              "*[mc]allocz",
                                              "*[mr]allocx",
                                              "*[xz]alloc",
                                              "*memalign",
                                              "*aligned_alloc",
                                              "*[sS]tr[dD]up",
                                              "*[sS]tr[nN][dD]up",
                                              "*str*dup_*",
                                              "*memdup*",
                                              "*asprintf",
                                              "operator new*",
                                              "__rust_*",
                                              "__rdl_*",
                                              "__rg_*",
                                              "palloc*",
                                              "repalloc*",
                                              "MemoryContextAlloc*",
                                              "AllocSetAlloc*",
                                              "ap?_palloc",
                                              "ngx_alloc",
                                              "ngx_p*alloc*",
                                              "g_slice_alloc*",
                                              "_obstack_*",
                                              "luaM_*",
                                              "l_alloc",
                                              "_PyObject_*New*",
                                              "_PyObject_GC_*",
                                              "PyType_GenericAlloc",
                                              "_PyType_AllocNoTrack",
                                              "gc_alloc"};

// General containers and strings. These may call back into the program.
static const char *const container_names[] = {"std::*",
                                              "__gnu_cxx::*",
                                              "__cxa_*",
                                              "boost::container::*",
                                              "boost::unordered::*",
                                              "absl::*container_internal::*",
                                              "QArrayData::*",
                                              "llvm::SmallVector*",
                                              "alloc::*",
                                              "core::*",
                                              "hashbrown::*",
                                              "runtime.*",
                                              "bytes.*",
                                              "strings.*",
                                              "sds*",
                                              "_sds*",
                                              "hi_sds*",
                                              "g_string_*",
                                              "g_array_*",
                                              "g_ptr_array_*",
                                              "_start"};

static const char *const library_sources[] = {
    "*/include/c++/*", "/rustc/*/library/*", "*/rustlib/src/*", "*/hashbrown-*/src/*",
    "library/alloc/*", "library/core/*",     "library/std/*"};

static const char *const runtime_modules[] = {"libc.so*",     "libc-2.*",      "ld-*.so*",
                                              "libpthread*",  "libstdc++.so*", "libc++*.so*",
                                              "libgcc_s.so*", "libstd-*.so",   "libjemalloc.so*",
                                              "libtcmalloc*", "libmimalloc*"};

enum role { OWN_LOGIC = 1, UNNAMED, ALLOCATOR, LIBRARY };

struct folding {
  bool off;
  ARRAY(regex_t) wrappers;
  struct map roles; // by the address of a source line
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

static enum role role_of_name(const struct folding *folding, const char *full, const char *bare) {
  ARRAY_EACH(wrapper, folding->wrappers)
    if (regexec(wrapper, bare, 0, NULL, 0) == 0 || regexec(wrapper, full, 0, NULL, 0) == 0)
      return ALLOCATOR;
  if (name_is_address(full))
    return UNNAMED;
  if (MATCHES(bare, container_names))
    return LIBRARY;
  // Only the last part counts: a method of a class called MallocStats is no wrapper.
  const char *scope = strrchr(bare, ':');
  return MATCHES(scope == NULL ? bare : scope + 1, allocator_names) ? ALLOCATOR : OWN_LOGIC;
}

static enum role role_of(struct folding *folding, struct source_frame frame) {
  uint64_t hash = hash_mix((uintptr_t)frame.source);
  enum role role = (uintptr_t)map_find(&folding->roles, hash, NULL, NULL);
  if (role != 0)
    return role;
  if (MATCHES(basename(frame.module), runtime_modules) ||
      MATCHES(frame.source->file, library_sources)) {
    role = LIBRARY;
  } else {
    char *bare = name_bare(frame.source->function);
    role = role_of_name(folding, frame.source->function, bare);
    free(bare);
  }
  map_add(&folding->roles, hash, (void *)(uintptr_t)role);
  return role;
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
  for (*folded = 0; frame_next(profile, sample, &cursor, &frame); ++*folded) {
    if (*folded == 0)
      leaf = frame;
    enum role role = folding->off ? OWN_LOGIC : role_of(folding, frame);
    if (role == OWN_LOGIC ||
        (role == UNNAMED && !serves_allocator(folding, profile, sample, cursor, frame.module)))
      return frame;
  }
  *folded = 0; // the runtime allocated this for itself
  return leaf;
}
