#include "src/analysis/frames.h"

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
    "PyType_GenericAlloc|_PyType_AllocNoTrack|je_|_rjem_|prof_backtrace|prof_tctx_create|"
    "prof_alloc_prep|i[a-z]*alloc_(body|sample|no_sample)$|[mr]allocx$|newImpl$|tc_new)";

// The rest are shell patterns. General containers and strings may call back into the program.
// clang-format off
static const char *const container_names[] = {
    "std::*", "__gnu_cxx::*", "__cxa_*", "boost::container::*", "boost::unordered::*",
    "absl::*container_internal::*", "QArrayData::*", "llvm::SmallVector*",
    "runtime.*", "bytes.*", "strings.*",
    "sds*", "_sds*", "hi_sds*", "g_string_*", "g_array_*", "g_ptr_array_*", "_start"};
// clang-format on

static const char *const rust_library_names[] = {"alloc::*", "core::*", "hashbrown::*",
                                                 "heapprof::*"};

static const char *const library_sources[] = {
    "*/include/c++/*", "/rustc/*/library/*", "*/rustlib/src/*", "*/hashbrown-*/src/*",
    "library/alloc/*", "library/core/*",     "library/std/*"};

static const char *const runtime_modules[] = {"libc.so*",     "libc-2.*",      "ld-*.so*",
                                              "libpthread*",  "libstdc++.so*", "libc++*.so*",
                                              "libgcc_s.so*", "libstd-*.so",   "libjemalloc.so*",
                                              "libtcmalloc*", "libmimalloc*"};

// Code that was installed, and not written here.
static const char *const system_modules[] = {"/lib/*",
                                             "/lib64/*",
                                             "/usr/lib/*",
                                             "/usr/lib64/*",
                                             "/usr/local/lib/*",
                                             "/usr/local/lib64/*",
                                             "[[]*",
                                             "*/site-packages/*",
                                             "*/dist-packages/*",
                                             "*/node_modules/*",
                                             "*conda*/lib/*"};
static const char *const installed_sources[] = {
    "/usr/include/*", "/usr/local/include/*", "/usr/lib/gcc/*",
    "/usr/lib/llvm*", "*/.cargo/registry/*",  "*/.cargo/git/*",
    "*/pkg/mod/*",    "*/vcpkg_installed/*",  "*/.conan*/*"};

// These take a large block and hand out its parts, also to other callers.
static const char *const pool_names[] = {"g_slice_*", "apr_p*alloc", "boost::*pool*::*",
                                         "std::pmr::*pool_resource::*", "__gnu_cxx::__pool_alloc*"};

typedef ARRAY(regex_t) regex_list;

struct frames {
  const struct recording *recording;
  bool no_folding;
  regex_t allocators;
  regex_list wrappers, own;
  struct call **calls;  // for each frame, NULL until it is needed
  struct map functions; // by a hash of name, file and module
  struct interner names;
};

char *frame_pattern_problem(const char *pattern) {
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

static regex_list compile_all(const pattern_list *patterns) {
  regex_list list = {0};
  ARRAY_RESERVE(list, patterns->count);
  ARRAY_EACH(pattern, *patterns)
    list.count += regcomp(&list.items[list.count], *pattern, REG_EXTENDED | REG_NOSUB) == 0;
  return list;
}

static void free_all(regex_list *list) {
  ARRAY_EACH(regex, *list)
    regfree(regex);
  free(list->items);
}

struct frames *frames_new(const struct recording *recording, const struct frame_rules *rules) {
  struct frames *frames = NEW(struct frames);
  frames->recording = recording;
  frames->no_folding = rules->no_folding;
  regcomp(&frames->allocators, allocator_pattern, REG_EXTENDED | REG_NOSUB | REG_ICASE);
  frames->wrappers = compile_all(&rules->wrappers);
  frames->own = compile_all(&rules->own);
  frames->calls = must_alloc(recording->frames.count, sizeof *frames->calls);
  return frames;
}

void frames_free(struct frames *frames) {
  for (size_t i = 0; i < frames->recording->frames.count; i++)
    free(frames->calls[i]);
  free(frames->calls);
  regfree(&frames->allocators);
  free_all(&frames->wrappers);
  free_all(&frames->own);
  map_free_items(&frames->functions);
  interner_clear(&frames->names);
  free(frames);
}

static bool matches_any(const char *text, const char *const *patterns, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (fnmatch(patterns[i], text, 0) == 0)
      return true;
  return false;
}

#define MATCHES(text, patterns) matches_any(text, patterns, COUNT_OF(patterns))

static bool matches_either(const regex_list *list, const char *one, const char *other) {
  ARRAY_EACH(regex, *list)
    if (regexec(regex, one, 0, NULL, 0) == 0 || regexec(regex, other, 0, NULL, 0) == 0)
      return true;
  return false;
}

// Only C++ names end with parameters. A C++ program may well have a namespace called `core`.
static bool is_cxx(const char *function) {
  const char *close = strrchr(function, ')');
  return close != NULL && (close[1] == '\0' || close[1] == ' ');
}

static enum frame_role role_of(const struct frames *frames, const struct call *call,
                               const char *bare) {
  const char *full = call->source->function;
  if (matches_either(&frames->wrappers, bare, full))
    return ROLE_DECLARED_WRAPPER;
  if (MATCHES(basename(call->module), runtime_modules) ||
      MATCHES(call->source->file, library_sources))
    return ROLE_STANDARD_LIBRARY;
  if (name_is_address(full))
    return ROLE_UNNAMED;
  if (MATCHES(bare, container_names) || fnmatch("<* as *::GlobalAlloc>::*", full, 0) == 0 ||
      (MATCHES(bare, rust_library_names) && !is_cxx(full)))
    return ROLE_STANDARD_LIBRARY;
  const char *scope = strrchr(bare, ':');
  bool allocates = regexec(&frames->allocators, scope == NULL ? bare : scope + 1, 0, NULL, 0) == 0;
  return allocates ? ROLE_ALLOCATOR : ROLE_LOGIC;
}

static bool is_own_code(const struct frames *frames, const struct call *call) {
  if (matches_either(&frames->own, call->module, call->source->file))
    return true;
  if (call->frame->kind == FRAME_LEFT_OUT || MATCHES(call->source->file, installed_sources))
    return false;
  return frames->recording->modules.items[call->frame->module].is_executable ||
         !MATCHES(call->module, system_modules);
}

static bool is_hidden_frame(__attribute__((unused)) const struct frames *frames,
                            __attribute__((unused)) const struct call *call) {
  return false;
}

// Strings are interned, so the lines of one function share an entry.
static const struct function *function_of(struct frames *frames, const struct call *call) {
  uint64_t hash = hash_add(hash_mix((uintptr_t)call->source->function), (uintptr_t)call->module);
  hash = hash_mix(hash_add(hash, (uintptr_t)call->source->file));
  struct function *function = map_find(&frames->functions, hash, NULL, NULL);
  if (function != NULL)
    return function;
  map_add(&frames->functions, hash, function = NEW(struct function));
  function->id = frames->functions.count;
  function->name = intern_and_free(&frames->names, name_bare(call->source->function));
  function->role = role_of(frames, call, function->name);
  function->is_own = function->role != ROLE_STANDARD_LIBRARY && is_own_code(frames, call);
  function->is_hidden = is_hidden_frame(frames, call);
  function->is_pool = MATCHES(function->name, pool_names);
  return function;
}

static const struct call *calls_of(struct frames *frames, uint32_t index) {
  if (frames->calls[index] != NULL)
    return frames->calls[index];
  const struct frame *frame = &frames->recording->frames.items[index];
  struct call *calls = must_alloc(frame->line_count, sizeof *calls);
  for (uint32_t i = 0; i < frame->line_count; i++) {
    calls[i] = (struct call){&frame->lines[i], frame,
                             frames->recording->modules.items[frame->module].path, NULL};
    calls[i].function = function_of(frames, &calls[i]);
  }
  return frames->calls[index] = calls;
}

// In a stripped library, a wrapper's static helpers have no names. They are known by their caller.
static bool serves_allocator(const struct path *path, uint32_t at) {
  enum { MAX_HELPERS = 3 };
  for (size_t i = at + 1; i <= at + MAX_HELPERS && i < path->calls.count; i++) {
    const struct call *caller = path->calls.items[i];
    bool same_module = caller->module == path->calls.items[at]->module;
    if (!same_module || caller->function->role != ROLE_UNNAMED)
      return same_module && caller->function->role == ROLE_ALLOCATOR;
  }
  return false;
}

static uint32_t site_of(const struct frames *frames, const struct path *path) {
  uint32_t first = 0; // whatever a declared wrapper calls is part of it too
  for (uint32_t i = 0; frames->wrappers.count > 0 && i < path->calls.count; i++)
    first = path->calls.items[i]->function->role == ROLE_DECLARED_WRAPPER ? i + 1 : first;
  for (uint32_t i = first; i < path->calls.count; i++) {
    enum frame_role role = path->calls.items[i]->function->role;
    if (role == ROLE_LOGIC || (role == ROLE_UNNAMED && !serves_allocator(path, i)))
      return i;
  }
  return 0; // the runtime allocated this for itself
}

uint32_t path_blame(const struct path *path, uint32_t first) {
  first = first < path->site ? path->site : first;
  uint32_t best = first;
  int best_rank = 0;
  for (uint32_t i = first; i < path->calls.count && best_rank < 3; i++) {
    const struct function *function = path->calls.items[i]->function;
    int rank = 2 * function_is_own_logic(function) + (function->role == ROLE_LOGIC);
    best = rank > best_rank ? i : best;
    best_rank = rank > best_rank ? rank : best_rank;
  }
  return best;
}

void frames_path(struct frames *frames, uint32_t stack, enum recursion recursion,
                 struct path *path) {
  static const struct source_line no_line = {"[no stack]", "", "", 0};
  static const struct frame no_frame = {FRAME_LEFT_OUT, .line_count = 1, .lines = &no_line};
  static const struct function no_function = {.name = "[no stack]"};
  static const struct call nowhere = {&no_line, &no_frame, "", &no_function};
  const struct recording *recording = frames->recording;
  const struct function *last = NULL;
  path->calls.count = 0;
  STACK_EACH(at, recording, stack) {
    const struct call *calls = calls_of(frames, recording->stacks.items[at].frame);
    for (uint32_t i = 0; i < calls->frame->line_count; i++) {
      if (calls[i].function->is_hidden ||
          (recursion == FOLD_RECURSION && calls[i].function == last))
        continue;
      ARRAY_ADD(path->calls, &calls[i]);
      last = calls[i].function;
    }
  }
  if (path->calls.count == 0)
    ARRAY_ADD(path->calls, &nowhere);
  path->site = frames->no_folding ? 0 : site_of(frames, path);
  path->blamed = frames->no_folding ? 0 : path_blame(path, 0);
}

struct path path_copy(const struct path *path, uint32_t first) {
  struct path copy = {.site = path->site > first ? path->site - first : 0};
  copy.calls.count = copy.calls.capacity = path->calls.count - first;
  copy.calls.items = must_copy(path->calls.items + first, copy.calls.count * sizeof(void *));
  copy.blamed = first == 0 ? path->blamed : path_blame(&copy, 0);
  return copy;
}

char *call_place(const struct call *call) {
  const struct source_line *source = call->source;
  if (*source->file != '\0' && source->line > 0)
    return must_format("%s:%d", basename(source->file), source->line);
  if (*source->file != '\0')
    return must_copy_text(basename(source->file));
  return must_copy_text(name_is_address(source->function) ? "" : basename(call->module));
}
