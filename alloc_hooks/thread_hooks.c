// Creating, joining and detaching threads. A thread's stack is charged to its creator, from when it
// is made until the thread has both ended and been joined or detached.
//
// A recorded thread starts in begin_thread, which jumps to the host's routine and so leaves no
// frame. The destructor of a thread-specific value tells of its end.
#include <errno.h>

#include "alloc_hooks/hook.h"
#include "alloc_hooks/next_system.h"
#include "src/preload/tracker/call_stack.h"
#include "src/preload/tracker/mappings.h"

enum { MOST_THREADS_STARTING = 1024 };

typedef void *thread_routine(void *);

// Shared by a creator and its new thread.
struct launch {
  _Atomic int users;
  thread_routine *routine;
  void *argument;
  struct new_thread thread;
};

static struct launch launches[MOST_THREADS_STARTING];
static pthread_key_t end_key;
static _Atomic bool has_key;

static void note_end(__attribute__((unused)) void *value) {
  mappings_end_thread();
}

// Early, since a thread's values for the first 32 keys need no allocation.
void thread_hooks_start(void) {
  if (!has_key)
    has_key = mappings_are_tracked() && next_system.pthread_key_create != NULL &&
              next_system.pthread_key_create(&end_key, note_end) == 0;
}

// Before glibc 2.34, libpthread may come later than we do, with a plugin.
#define NEXT(name)                                                                                 \
  (hooks_start(), next_system.name == NULL ? next_system_find() : (void)0, next_system.name)

PASS_THROUGH OUT_OF_LINE static void arrive(struct launch *launch) {
  pthread_t self = pthread_self();
  mappings_add_thread(&launch->thread, &self);
  next_system.pthread_setspecific(end_key, &end_key);
  launch->users--;
}

PASS_THROUGH static void *begin_thread(void *context) {
  struct launch *launch = context;
  thread_routine *routine = launch->routine;
  void *argument = launch->argument;
  arrive(launch);
  return routine(argument);
}

// Such a stack is already a block or a mapping of the host's.
static bool has_own_stack(const pthread_attr_t *attributes) {
  void *stack;
  size_t size;
  return attributes != NULL && next_system.pthread_attr_getstack(attributes, &stack, &size) == 0 &&
         (uintptr_t)stack + size != 0;
}

static bool says_detached(const pthread_attr_t *attributes) {
  int state;
  return next_system.pthread_attr_getdetachstate(attributes, &state) == 0 &&
         state == PTHREAD_CREATE_DETACHED;
}

static bool is_detached(const pthread_attr_t *attributes) {
  pthread_attr_t defaults;
  if (attributes != NULL)
    return says_detached(attributes);
  if (next_system.pthread_getattr_default_np == NULL ||
      next_system.pthread_getattr_default_np(&defaults) != 0)
    return false;
  bool detached = says_detached(&defaults);
  next_system.pthread_attr_destroy(&defaults);
  return detached;
}

static struct launch *take_launch(void) {
  for (struct launch *launch = launches; launch < launches + COUNT_OF(launches); launch++) {
    int unused = 0;
    if (launch->users == 0 && atomic_compare_exchange_strong(&launch->users, &unused, 2))
      return launch;
  }
  return NULL;
}

// NULL if the thread is not to be recorded.
static struct launch *prepare(const pthread_attr_t *attributes, thread_routine *routine,
                              void *argument, const void *caller) {
  // After an attach, the C library's own thrd_create comes this way, with -1 for "none".
  if ((intptr_t)attributes == -1)
    attributes = NULL;
  struct launch *launch = has_key && !has_own_stack(attributes) ? take_launch() : NULL;
  if (launch == NULL)
    return NULL;
  launch->routine = routine;
  launch->argument = argument;
  if (mappings_expect_thread(&launch->thread, is_detached(attributes), caller))
    return launch;
  launch->users = 0;
  return NULL;
}

static void finish(struct launch *launch, const pthread_t *id, bool created) {
  mappings_add_thread(&launch->thread, created ? id : NULL);
  launch->users -= created ? 1 : 2;
}

PASS_THROUGH EXPORT int pthread_create(pthread_t *id, const pthread_attr_t *attributes,
                                       thread_routine *routine, void *argument) {
  if (NEXT(pthread_create) == NULL)
    return EAGAIN;
  struct launch *launch = prepare(attributes, routine, argument, CALLER);
  if (launch == NULL)
    return next_system.pthread_create(id, attributes, routine, argument);
  int error = next_system.pthread_create(id, attributes, begin_thread, launch);
  finish(launch, id, error == 0);
  return error;
}

// The routine returns an int, which passes through begin_thread in the same register.
PASS_THROUGH EXPORT int thrd_create(thrd_t *id, thrd_start_t routine, void *argument) {
  if (NEXT(thrd_create) == NULL)
    return thrd_error;
  struct launch *launch = prepare(NULL, (thread_routine *)(void *)routine, argument, CALLER);
  if (launch == NULL)
    return next_system.thrd_create(id, routine, argument);
  int result = next_system.thrd_create(id, (thrd_start_t)(void *)begin_thread, launch);
  finish(launch, id, result == thrd_success);
  return result;
}

// The claim comes first, since the C library may hand the stack to a new thread before it returns.
#define DEFINE_CLAIM(name, parameters, ...)                                                        \
  PASS_THROUGH EXPORT int name parameters {                                                        \
    if (NEXT(name) == NULL)                                                                        \
      return ESRCH;                                                                                \
    mappings_claim_thread(id, true);                                                               \
    return next_system.name(__VA_ARGS__);                                                          \
  }

// These may give up while the thread still runs.
#define DEFINE_ATTEMPT(name, parameters, ...)                                                      \
  PASS_THROUGH EXPORT int name parameters {                                                        \
    if (NEXT(name) == NULL)                                                                        \
      return ESRCH;                                                                                \
    mappings_claim_thread(id, true);                                                               \
    int error = next_system.name(__VA_ARGS__);                                                     \
    if (error == EBUSY || error == ETIMEDOUT)                                                      \
      mappings_claim_thread(id, false);                                                            \
    return error;                                                                                  \
  }

DEFINE_CLAIM(pthread_join, (pthread_t id, void **result), id, result)
DEFINE_CLAIM(pthread_detach, (pthread_t id), id)
DEFINE_CLAIM(thrd_join, (thrd_t id, int *result), id, result)
DEFINE_CLAIM(thrd_detach, (thrd_t id), id)
DEFINE_ATTEMPT(pthread_tryjoin_np, (pthread_t id, void **result), id, result)
DEFINE_ATTEMPT(pthread_timedjoin_np, (pthread_t id, void **result, const struct timespec *until),
               id, result, until)
DEFINE_ATTEMPT(pthread_clockjoin_np,
               (pthread_t id, void **result, clockid_t clock, const struct timespec *until), id,
               result, clock, until)
