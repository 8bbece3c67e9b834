// The hooks go in through PyMem_SetAllocator. They keep the context of the allocator behind them,
// so a thread that reads the old and the new functions mixed still makes a right call.
//
// Blocks that the interpreter passes on to malloc are left to malloc's hook. They use up the
// countdown twice, which biases nothing, since the distances between samples have no memory.
#include "alloc_hooks/python_hooks.h"

#include "alloc_hooks/hook.h"
#include "src/preload/python/python_stack.h"

// As in CPython's pymem.h and objimpl.h.
enum domain { DOMAIN_RAW, DOMAIN_MEM, DOMAIN_OBJECT, DOMAIN_COUNT };

struct allocator {
  void *context;
  void *(*malloc)(void *context, size_t size);
  void *(*calloc)(void *context, size_t count, size_t size);
  void *(*realloc)(void *context, void *old, size_t size);
  void (*free)(void *context, void *block);
};

struct arena_allocator {
  void *context;
  void *(*alloc)(void *context, size_t size);
  void (*free)(void *context, void *arena, size_t size);
};

enum { LARGEST_SMALL_OBJECT = 512, DEBUG_HEADERS = 24, SMALLEST_ARENA = 256 << 10 };

static struct allocator behind[DOMAIN_COUNT];
static struct arena_allocator arenas_behind;
static size_t largest_pooled; // larger blocks reach malloc; 0 if all do

// Objects are tracked at odd addresses, so that a free here never ends a sample that is malloc's.
static inline void *key_of(const void *block) {
  return (void *)((uintptr_t)block + 1);
}

// A call of the interpreter's allocator, with the countdown set so high that malloc takes no
// sample. Whether the countdown has moved then shows if malloc served the block, as it does for one
// that was once large, or when no arena is to be had.
struct watched_call {
  uint64_t countdown;
  bool sampled;
};

static struct watched_call begin_call(size_t size, bool due) {
  bool sampled = due && hooks_decide(size);
  struct watched_call call = {tracker_sampler.countdown, sampled};
  tracker_sampler.countdown = UINT64_MAX;
  return call;
}

static void *end_call(struct watched_call call, void *block, size_t size, const void *caller) {
  uint64_t from_malloc = UINT64_MAX - tracker_sampler.countdown;
  tracker_sampler.countdown = call.countdown;
  if (from_malloc > 0 && from_malloc - size <= DEBUG_HEADERS)
    return record_if(is_sampled(size), block, size, caller, WIRE_ENTRY_MALLOC);
  if (call.sampled && block != NULL)
    tracker_add(key_of(block), size, caller, WIRE_ENTRY_PYTHON_OBJECT);
  return block;
}

// Whether the block will come from an arena, and is ours to sample. If not, a countdown that has
// run out is only drawn anew. The hooks outlast an attachment, and the next one may not want them.
static bool is_pooled(size_t size, bool due) {
  bool pooled = size - 1 < largest_pooled && interpreter_get() != NULL;
  if (due && !pooled)
    hooks_decide(size);
  return pooled;
}

OUT_OF_LINE static void *malloc_due(void *context, size_t size, const struct allocator *allocator,
                                    const void *caller) {
  if (!is_pooled(size, true))
    return allocator->malloc(context, size);
  struct watched_call call = begin_call(size, true);
  return end_call(call, allocator->malloc(context, size), size, caller);
}

OUT_OF_LINE static void *calloc_due(void *context, size_t count, size_t size,
                                    const struct allocator *allocator, const void *caller) {
  if (!is_pooled(count * size, true))
    return allocator->calloc(context, count, size);
  struct watched_call call = begin_call(count * size, true);
  return end_call(call, allocator->calloc(context, count, size), count * size, caller);
}

// Out of line, since with `sample` on its stack the caller could not end in a jump.
OUT_OF_LINE static void *resize_watched(void *context, void *old, size_t size, bool due,
                                        const struct allocator *allocator, const void *caller) {
  struct ledger_entry sample;
  bool was_sampled = tracker_begin_resize(key_of(old), &sample);
  struct watched_call call = begin_call(size, due);
  void *block = allocator->realloc(context, old, size);
  if (was_sampled)
    tracker_end_resize(&sample, block == NULL);
  return end_call(call, block, size, caller);
}

OUT_OF_LINE static void *resize_slowly(void *context, void *old, size_t size, bool due,
                                       const struct allocator *allocator, const void *caller) {
  if (is_pooled(size, due) || tracker_holds(key_of(old)))
    return resize_watched(context, old, size, due, allocator, caller);
  return allocator->realloc(context, old, size);
}

OUT_OF_LINE static void free_marked(void *context, void *block, const struct allocator *allocator) {
  tracker_remove(key_of(block));
  allocator->free(context, block);
}

// Unsampled, malloc adds 4 instructions and free 9. Each must end in a jump: see hook.h.
#define DEFINE_HOOKS(name, domain)                                                                 \
  static void *name##_malloc(void *context, size_t size) {                                         \
    if (tracker_is_due(size))                                                                      \
      return malloc_due(context, size, &behind[domain], CALLER);                                   \
    return behind[domain].malloc(context, size);                                                   \
  }                                                                                                \
  static void *name##_calloc(void *context, size_t count, size_t size) {                           \
    if (tracker_is_due(count * size))                                                              \
      return calloc_due(context, count, size, &behind[domain], CALLER);                            \
    return behind[domain].calloc(context, count, size);                                            \
  }                                                                                                \
  static void *name##_realloc(void *context, void *old, size_t size) {                             \
    if (tracker_is_due(size))                                                                      \
      return resize_slowly(context, old, size, true, &behind[domain], CALLER);                     \
    if (tracker_may_hold(key_of(old)))                                                             \
      return resize_slowly(context, old, size, false, &behind[domain], CALLER);                    \
    return behind[domain].realloc(context, old, size);                                             \
  }                                                                                                \
  static void name##_free(void *context, void *block) {                                            \
    if (tracker_may_hold(key_of(block)))                                                           \
      free_marked(context, block, &behind[domain]);                                                \
    else                                                                                           \
      behind[domain].free(context, block);                                                         \
  }

DEFINE_HOOKS(mem, DOMAIN_MEM)
DEFINE_HOOKS(object, DOMAIN_OBJECT)

// Thread states are freed through this.
static void raw_free(void *context, void *block) {
  python_stack_await_walks();
  behind[DOMAIN_RAW].free(context, block);
}

static struct {
  const struct interpreter *python;   // whose functions these are
  _Atomic bool has_met_own_allocator; // and so has wrapped it, if it pools
  const char *(*allocator_name)(void);
  void (*get)(enum domain, struct allocator *), (*set)(enum domain, struct allocator *);
  void (*get_arenas)(struct arena_allocator *), (*set_arenas)(struct arena_allocator *);
} api;

static bool find_api(const struct interpreter *python) {
  if (api.python != python) {
    api.allocator_name = loaded_elf_function(python->module, "_PyMem_GetCurrentAllocatorName");
    api.get = loaded_elf_function(python->module, "PyMem_GetAllocator");
    api.set = loaded_elf_function(python->module, "PyMem_SetAllocator");
    api.get_arenas = loaded_elf_function(python->module, "PyObject_GetArenaAllocator");
    api.set_arenas = loaded_elf_function(python->module, "PyObject_SetArenaAllocator");
    api.python = python;
    api.has_met_own_allocator = false;
    arenas_behind.alloc = NULL;
  }
  return api.allocator_name != NULL && api.get != NULL && api.set != NULL &&
         api.get_arenas != NULL && api.set_arenas != NULL;
}

// The debug hooks must stay outermost: the interpreter looks for them there before it installs them
// again, and to know the size of a header. Their context holds the allocator behind them.
struct debug_context {
  char domain_letter;
  struct allocator behind;
};

static void wrap(enum domain domain, struct allocator hooks, bool under_debug_hooks) {
  struct allocator outermost;
  api.get(domain, &outermost);
  struct debug_context *debug = under_debug_hooks ? outermost.context : NULL;
  behind[domain] = debug != NULL ? debug->behind : outermost;
  hooks.context = behind[domain].context;
  atomic_thread_fence(memory_order_release); // before another thread can call a hook
  if (debug != NULL)
    debug->behind = hooks;
  else
    api.set(domain, &hooks);
}

static void wrap_pools(const char *name) {
  largest_pooled = strstr(name, "pymalloc") != NULL   ? LARGEST_SMALL_OBJECT
                   : strstr(name, "mimalloc") != NULL ? SIZE_MAX
                                                      : 0;
  if (largest_pooled == 0)
    return;
  bool under = strstr(name, "_debug") != NULL;
  wrap(DOMAIN_MEM, (struct allocator){NULL, mem_malloc, mem_calloc, mem_realloc, mem_free}, under);
  wrap(DOMAIN_OBJECT,
       (struct allocator){NULL, object_malloc, object_calloc, object_realloc, object_free}, under);
}

// PYTHONMALLOC, -X dev and a second Py_Initialize each put the interpreter's own functions back.
// Only those are wrapped: any others, such as tracemalloc's, may already lead to our hooks.
static void wrap_allocators(void) {
  const char *name = api.allocator_name();
  if (name != NULL) {
    wrap_pools(name);
    api.has_met_own_allocator = true;
  } else if (!api.has_met_own_allocator && api.python->layout->header_extra != 0) {
    interpreter_note_gap(WIRE_INTERPRETER_NO_OBJECTS); // a free-threaded build asks for no arena
  }
  struct allocator raw;
  api.get(DOMAIN_RAW, &raw);
  if (name != NULL || raw.free == behind[DOMAIN_RAW].free)
    wrap(DOMAIN_RAW, (struct allocator){NULL, raw.malloc, raw.calloc, raw.realloc, raw_free},
         false);
}

static void *arena_alloc(void *context, size_t size);

static void wrap_arenas(void) {
  struct arena_allocator arenas;
  api.get_arenas(&arenas);
  if (arenas_behind.alloc == NULL || arenas.alloc == arenas_behind.alloc) {
    arenas_behind = arenas;
    arenas.alloc = arena_alloc;
    atomic_thread_fence(memory_order_release);
    api.set_arenas(&arenas);
  }
}

// From 3.12 the interpreter's functions take a lock, so only one thread at a time may be here.
// Until it `has_started`, that lock may not exist, and its choice of allocator is not final.
static void check_hooks(const struct interpreter *python, bool has_started) {
  static atomic_flag busy;
  if (python == NULL || atomic_flag_test_and_set(&busy))
    return;
  if (!find_api(python)) {
    interpreter_note_gap(WIRE_INTERPRETER_NO_OBJECTS);
  } else {
    wrap_arenas();
    if (has_started)
      wrap_allocators();
  }
  atomic_flag_clear(&busy);
}

// The hooks are bypassed if a thread needs arena after arena while its countdown stands still, or
// if other hooks were there first, as tracemalloc's may be before an attach.
static void watch_for_bypass(void) {
  enum { ARENAS_IN_A_ROW = 4 };
  static THREAD_LOCAL uint32_t last_seen, times_seen;
  uint32_t seen = (uint32_t)(tracker_sampler.countdown ^ tracker_sampler.random);
  times_seen = seen == last_seen ? times_seen + 1 : 0;
  last_seen = seen;
  if (times_seen == ARENAS_IN_A_ROW || !api.has_met_own_allocator)
    interpreter_note_gap(WIRE_INTERPRETER_NO_OBJECTS);
}

// No setting of the interpreter's removes this hook. It is called for the first small object, or
// with other allocators for the first frame, and again whenever objects pile up.
static void *arena_alloc(void *context, size_t size) {
  const struct interpreter *python = interpreter_get();
  check_hooks(python, true);
  if (python != NULL && size >= SMALLEST_ARENA)
    watch_for_bypass();
  return arenas_behind.alloc(context, size);
}

static _Atomic(const struct interpreter *) checked;

// For an interpreter that has just been found, or is starting again.
static void check_until_initialized(const struct interpreter *python) {
  bool is_initialized = python->is_initialized();
  if (is_initialized && checked == python)
    return;
  check_hooks(python, is_initialized);
  checked = is_initialized ? python : NULL;
}

void python_hooks_install(void) {
  const struct interpreter *python = interpreter_get();
  checked = NULL; // an earlier attachment may have found other hooks in the way
  if (python != NULL && !python->is_finalizing())
    check_until_initialized(python);
  python_stack_on_sample(check_until_initialized);
}
