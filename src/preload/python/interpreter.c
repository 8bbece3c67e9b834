#include "src/preload/python/interpreter.h"

#include <pthread.h>

#include "src/preload/os/sys.h"

enum { VERSION_3 = 3 << 24, RELEASE_LEVEL = 0xf0, RELEASE_CANDIDATE = 0xc0, FINAL_RELEASE = 0xf0 };

static _Atomic bool is_sought;
static bool is_at_start;
// A reloaded interpreter gets a new record, since another thread may still be reading the old one.
static _Atomic(struct interpreter *) found;
static _Atomic uint64_t status;

void interpreter_seek(bool wanted, bool at_start) {
  is_sought = wanted;
  is_at_start = at_start;
}

void interpreter_start_afresh(void) {
  const struct interpreter *python = found;
  if (python != NULL && loaded_elf_containing((void *)python->code.start) != python->module)
    found = NULL;
  status &= ~((uint64_t)WIRE_INTERPRETER_NO_OBJECTS << 32);
}

// Before 3.11, asking for the version calls snprintf. So it is inferred from which functions exist.
static uint32_t version_of(const struct link_map *module) {
  const unsigned long *version = loaded_elf_function(module, "Py_Version");
  if (version != NULL)
    return (uint32_t)*version;
  if (loaded_elf_symbol(module, "PyGC_Enable") != NULL)
    return VERSION_3 | 10 << 16 | FINAL_RELEASE;
  if (loaded_elf_symbol(module, "PyCMethod_New") != NULL)
    return VERSION_3 | 9 << 16 | FINAL_RELEASE;
  return 0;
}

// An executable that links to libpython may hold the copy of a variable that everyone uses.
static uintptr_t variable(const struct link_map *module, const char *name) {
  void *copy = loaded_elf_function(loaded_elf_first(), name);
  return (uintptr_t)(copy != NULL ? copy : loaded_elf_function(module, name));
}

static bool describe(struct interpreter *python, uint32_t version) {
  const struct link_map *module = python->module;
  unsigned minor = version >> 16 & 0xff;
  const Elf64_Sym *loop = loaded_elf_symbol(module, "_PyEval_EvalFrameDefault");
  python->code_type = variable(module, "PyCode_Type");
  python->is_initialized = loaded_elf_function(module, "Py_IsInitialized");
  python->is_finalizing =
      loaded_elf_function(module, minor < 13 ? "_Py_IsFinalizing" : "Py_IsFinalizing");
  if (minor < 12) {
    python->running_thread_state = loaded_elf_function(module, "_PyThreadState_UncheckedGet");
    python->newest_interpreter = loaded_elf_function(module, "PyInterpreterState_Head");
    python->main_interpreter = loaded_elf_function(module, "PyInterpreterState_Main");
  }
  // Structures still change between the alphas and betas of a release.
  if (version >> 24 != 3 || (version & RELEASE_LEVEL) < RELEASE_CANDIDATE || loop == NULL ||
      python->code_type == 0 || python->is_initialized == NULL || python->is_finalizing == NULL)
    return false;
  python->loop.start = module->l_addr + loop->st_value;
  python->loop.end = python->loop.start + loop->st_size;
  return (python->layout = python_layout_find(minor, python->code_type)) != NULL;
}

void interpreter_consider(const struct loaded_elf *elf) {
  if (!is_sought || interpreter_get() != NULL)
    return;
  void *own_thread_state = loaded_elf_function(elf->module, "PyGILState_GetThisThreadState");
  if (own_thread_state == NULL)
    return;
  uint32_t version = version_of(elf->module);
  atomic_store_explicit(&status, version, memory_order_relaxed);
  struct interpreter *python = sys_map(sizeof *python);
  if (python != NULL) {
    python->module = elf->module;
    python->code = (struct span){elf->start, elf->end};
    python->is_permanent = is_at_start;
    python->own_thread_state = own_thread_state;
    if (describe(python, version)) {
      atomic_store_explicit(&found, python, memory_order_release);
      return;
    }
  }
  sys_unmap(python, sizeof *python);
  interpreter_note_gap(WIRE_INTERPRETER_UNKNOWN);
}

void interpreter_forget(const struct link_map *module) {
  const struct interpreter *python = found;
  if (python != NULL && python->module == module)
    atomic_store_explicit(&found, NULL, memory_order_relaxed);
}

const struct interpreter *interpreter_get(void) {
  // Pairs with the release in interpreter_consider.
  const struct interpreter *python = atomic_load_explicit(&found, memory_order_acquire);
  return python != NULL && atomic_load_explicit(&is_sought, memory_order_relaxed) ? python : NULL;
}

static bool is_ours(const struct interpreter *python, uintptr_t state, bool may_be_freed) {
  size_t id = python->layout->thread.id;
  return state != 0 && (!may_be_freed || sys_can_read(state, id + sizeof(uintptr_t))) &&
         python_word(state, id) == (uintptr_t)pthread_self();
}

uintptr_t interpreter_thread_state(const struct interpreter *python, bool is_running) {
  uintptr_t own = python->own_thread_state();
  // Before 3.12 that is the thread's first state, also while it runs a subinterpreter. The state
  // that holds the GIL is then the right one, if it is this thread's.
  if (python->running_thread_state != NULL && python->newest_interpreter != NULL &&
      python->main_interpreter != NULL &&
      python->newest_interpreter() != python->main_interpreter()) {
    uintptr_t running = python->running_thread_state();
    if (running != own && is_ours(python, running, true))
      return running;
  }
  // An embedding program may delete the state of an idle thread from another.
  return is_ours(python, own, !is_running) ? own : 0;
}

uint64_t interpreter_status(void) {
  bool wanted = atomic_load_explicit(&is_sought, memory_order_relaxed);
  return wanted ? atomic_load_explicit(&status, memory_order_relaxed) : 0;
}

void interpreter_note_gap(enum wire_interpreter_gap gap) {
  atomic_fetch_or_explicit(&status, (uint64_t)gap << 32, memory_order_relaxed);
}
