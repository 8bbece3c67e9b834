#include "src/analysis/frames.h"

#include <regex.h>
#include <string.h>

#include "src/analysis/names.h"
#include "src/analysis/patterns.h"
#include "src/analysis/template_tags.h"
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
    "runtime.*", "bytes.*", "strings.*", "_cgo_*", "x_cgo_*", "*._Cfunc_*", "*._C2func_*", "*._cgo_*",
    "sds*", "_sds*", "hi_sds*", "g_string_*", "g_array_*", "g_ptr_array_*", "_start"};
// clang-format on

// Where a linked-in allocator is entered: all that they call is the allocator's too.
static const char *const allocator_entries[] = {
    "malloc",     "calloc",        "realloc", "[mr]allocx",     "do_rallocx",
    "je_*alloc*", "_rjem_*alloc*", "newImpl", "fallback_impl*", "fallbackNewImpl"};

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
    "/usr/include/*",      "/usr/local/include/*", "/usr/lib/gcc/*",      "/usr/lib/llvm*",
    "*/.cargo/registry/*", "*/.cargo/git/*",       "*/pkg/mod/*",         "*/vcpkg_installed/*",
    "*/.conan*/*",         "/usr/lib/go*/src/*",   "/usr/local/go/src/*", "/usr/share/go*/src/*"};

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
  struct map tags;
  struct interner names;
  ARRAY(const char *) runtime_folders; // as patterns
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
  frames->tags = template_tags_of(recording);
  ARRAY_EACH(module, recording->modules) {
    int length = (int)runtime_prefix_length(module->path);
    if (length > 0)
      ARRAY_ADD(frames->runtime_folders,
                intern_and_free(&frames->names, must_format("%.*slib/*", length, module->path)));
  }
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
  map_free_items(&frames->tags);
  interner_clear(&frames->names);
  free(frames->runtime_folders.items);
  free(frames);
}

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
                               const struct function *function) {
  const char *full = call->source->function, *bare = function->name;
  if (matches_either(&frames->wrappers, bare, full))
    return ROLE_DECLARED_WRAPPER;
  if (function->is_script)
    return ROLE_LOGIC;
  if (MATCHES(bare, allocator_entries))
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

static bool is_own_code(const struct frames *frames, const struct call *call,
                        const struct function *function) {
  const char *file = call->source->file;
  if (matches_either(&frames->own, function->is_script ? function->name : call->module, file))
    return true;
  if (function->is_script)
    return !script_is_installed(function->name, file);
  if (call->frame->kind == FRAME_LEFT_OUT || function->runtime != RUNTIME_NONE ||
      (call->frame->kind == FRAME_JIT && call->frame->is_unnamed) ||
      MATCHES(file, installed_sources))
    return false;
  return frames->recording->modules.items[call->frame->module].is_executable ||
         !(MATCHES(call->module, system_modules) ||
           matches_any(call->module, frames->runtime_folders.items, frames->runtime_folders.count));
}

static const char *intern_part(struct frames *frames, const char *text, int length) {
  return intern_and_free(&frames->names, must_format("%.*s", length, text));
}

// Strings are interned, so the lines of one function share an entry, as do the tiers of a JIT.
static const struct function *function_of(struct frames *frames, const struct call *call,
                                          const struct generated_name *generated) {
  const char *full = generated->function == NULL
                         ? call->source->function
                         : intern_part(frames, generated->function, generated->function_length);
  uint64_t hash = hash_add(hash_mix((uintptr_t)full), (uintptr_t)call->module);
  hash = hash_mix(hash_add(hash_add(hash, (uintptr_t)call->source->file), generated->line));
  struct function *function = map_find(&frames->functions, hash, NULL, NULL);
  if (function != NULL)
    return function;
  map_add(&frames->functions, hash, function = NEW(struct function));
  function->id = frames->functions.count;
  function->name = generated->function != NULL || generated->is_glue
                       ? full
                       : intern_and_free(&frames->names, name_bare(full));
  const char *tag = template_tag(&frames->tags, full);
  function->label =
      tag == NULL ? function->name
                  : intern_and_free(&frames->names, must_format("%s [%s]", function->name, tag));
  function->runtime = call->frame->kind == FRAME_NATIVE
                          ? runtime_of_function(function->name, call->module)
                          : generated->runtime;
  function->is_script = call->frame->kind == FRAME_INTERPRETED ||
                        (generated->runtime != RUNTIME_NONE && !generated->is_glue);
  function->role = generated->is_glue ? ROLE_STANDARD_LIBRARY : role_of(frames, call, function);
  function->is_own = function->role != ROLE_STANDARD_LIBRARY && is_own_code(frames, call, function);
  function->is_pool = MATCHES(function->name, pool_names);
  return function;
}

static const struct call *calls_of(struct frames *frames, uint32_t index) {
  if (frames->calls[index] != NULL)
    return frames->calls[index];
  const struct frame *frame = &frames->recording->frames.items[index];
  struct call *calls = must_alloc(frame->line_count, sizeof *calls + (frame->kind == FRAME_JIT) *
                                                                         sizeof *frame->lines);
  for (uint32_t i = 0; i < frame->line_count; i++) {
    calls[i] = (struct call){&frame->lines[i], frame,
                             frames->recording->modules.items[frame->module].path, NULL};
    struct generated_name generated = {0};
    if (frame->kind == FRAME_JIT)
      generated = generated_name_parse(frame->lines[i].function);
    // A map of generated code has the file and the line only as parts of the name.
    if (generated.file != NULL && *frame->lines[i].file == '\0') {
      struct source_line *source = (struct source_line *)(calls + frame->line_count) + i;
      *source = frame->lines[i];
      source->file = intern_part(frames, generated.file, generated.file_length);
      source->line = generated.line;
      calls[i].source = source;
    }
    calls[i].function = function_of(frames, &calls[i], &generated);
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

// In a binary that has line numbers, code with no name came from a static library. pprof leaves a
// linked-in jemalloc's frames so.
static bool is_linked_in(const struct path *path, uint32_t at) {
  const char *module = path->calls.items[at]->module;
  while (at < path->calls.count && path->calls.items[at]->function->role == ROLE_UNNAMED &&
         path->calls.items[at]->module == module)
    at++;
  return at < path->calls.count && *module != '\0' && path->calls.items[at]->module == module &&
         path->calls.items[at]->source->line > 0;
}

// An address in a stripped extension module says less than the line that called it.
static bool serves_python(const struct path *path, uint32_t at) {
  while (at < path->calls.count && path->calls.items[at]->function->role == ROLE_UNNAMED &&
         !path->calls.items[at]->function->is_own)
    at++;
  return at < path->calls.count && path->calls.items[at]->frame->kind == FRAME_INTERPRETED;
}

// ruby_xmalloc ends in a jump, so an extension's call of it leaves one unnamed frame of Ruby's.
static bool serves_ruby_extension(const struct path *path, uint32_t at) {
  return at == 0 && path->calls.count > 1 &&
         path->calls.items[0]->function->runtime == RUNTIME_RUBY &&
         path->calls.items[1]->module != path->calls.items[0]->module;
}

static uint32_t site_of(const struct path *path) {
  uint32_t first = 0; // whatever a declared wrapper calls is part of it too
  for (uint32_t i = 0; i < path->calls.count; i++)
    first = path->calls.items[i]->function->role == ROLE_DECLARED_WRAPPER ? i + 1 : first;
  for (uint32_t i = first; i < path->calls.count; i++) {
    enum frame_role role = path->calls.items[i]->function->role;
    if (role == ROLE_LOGIC ||
        (role == ROLE_UNNAMED && !serves_allocator(path, i) && !is_linked_in(path, i) &&
         !serves_python(path, i) && !serves_ruby_extension(path, i)))
      return i;
  }
  return 0; // the runtime allocated this for itself
}

// The user's own named code, or else their unnamed code, a script's, or whatever has a name.
static uint32_t blame_of(const struct path *path) {
  enum { NAMED = 1, SCRIPT = 2, OWN = 4 };
  uint32_t best = path->site;
  int best_rank = 0;
  for (uint32_t i = path->site; i < path->calls.count && best_rank <= OWN; i++) {
    const struct function *function = path->calls.items[i]->function;
    int rank = OWN * function_is_own_logic(function) + SCRIPT * function->is_script +
               NAMED * (function->role == ROLE_LOGIC && function->runtime != RUNTIME_RUBY);
    best = rank > best_rank ? i : best;
    best_rank = rank > best_rank ? rank : best_rank;
  }
  return best;
}

void frames_path(struct frames *frames, uint32_t stack, enum recursion recursion,
                 struct path *path) {
  static const struct source_line no_line = {"[no stack]", "", "", 0};
  static const struct frame no_frame = {FRAME_LEFT_OUT, .line_count = 1, .lines = &no_line};
  static const struct function no_function = {.name = "[no stack]", .label = "[no stack]"};
  static const struct call nowhere = {&no_line, &no_frame, "", &no_function};
  const struct recording *recording = frames->recording;
  const struct function *last = NULL;
  // Beside a script's own frames, those of its interpreter say nothing.
  bool hides_python = false;
  STACK_EACH(at, recording, stack)
    hides_python |= recording_frame(recording, at)->kind == FRAME_INTERPRETED;
  hides_python &= !frames->no_folding;
  path->calls.count = 0;
  STACK_EACH(at, recording, stack) {
    const struct call *calls = calls_of(frames, recording->stacks.items[at].frame);
    for (uint32_t i = 0; i < calls->frame->line_count; i++) {
      if ((hides_python && calls[i].function->runtime == RUNTIME_PYTHON) ||
          (recursion == FOLD_RECURSION && calls[i].function == last))
        continue;
      ARRAY_ADD(path->calls, &calls[i]);
      last = calls[i].function;
    }
  }
  if (path->calls.count == 0)
    ARRAY_ADD(path->calls, &nowhere);
  path->site = frames->no_folding ? 0 : site_of(path);
  path->blamed = frames->no_folding ? 0 : blame_of(path);
}

struct path path_copy(const struct path *path, uint32_t first) {
  struct path copy = {.site = path->site > first ? path->site - first : 0};
  copy.calls.count = copy.calls.capacity = path->calls.count - first;
  copy.calls.items = must_copy(path->calls.items + first, copy.calls.count * sizeof(void *));
  copy.blamed = first == 0 ? path->blamed : blame_of(&copy);
  return copy;
}

enum runtime path_runtime_heap(const struct path *path, const struct row *row) {
  if (row->kind == ROW_MAPPING)
    return path->calls.items[0]->function->runtime;
  // The others keep their objects in mappings, and call malloc on behalf of a caller.
  enum runtime runtime = path->calls.items[path->site]->function->runtime;
  return row_is_heap(row) && (runtime == RUNTIME_RUBY || runtime == RUNTIME_PHP) ? runtime
                                                                                 : RUNTIME_NONE;
}

char *call_place(const struct call *call) {
  const struct source_line *source = call->source;
  if (*source->file != '\0' && source->line > 0)
    return must_format("%s:%d", basename(source->file), source->line);
  if (*source->file != '\0')
    return must_copy_text(basename(source->file));
  return must_copy_text(name_is_address(source->function) ? "" : basename(call->module));
}
