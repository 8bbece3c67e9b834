// The CPython of this process, if it has one. Safe inside malloc, from any thread.
#ifndef PRELOAD_PYTHON_INTERPRETER_H
#define PRELOAD_PYTHON_INTERPRETER_H

#include "include/heapprof_wire.h"
#include "src/preload/os/loaded_elf.h"
#include "src/preload/python/layout.h"
#include "src/preload/unwind/eh_frame.h"

struct interpreter {
  const struct link_map *module;
  const struct python_layout *layout;
  struct span code, loop; // the whole module, and _PyEval_EvalFrameDefault
  // Loaded at start-up. Any other may be unloaded, so is read only while its code is on the stack.
  bool is_permanent;
  uintptr_t code_type;
  // None of these needs the GIL, locks or allocates.
  int (*is_initialized)(void), (*is_finalizing)(void);
  uintptr_t (*own_thread_state)(void);
  // Only before 3.12:
  uintptr_t (*running_thread_state)(void), (*newest_interpreter)(void), (*main_interpreter)(void);
};

// Nothing is found, and nothing found earlier is given out, unless `wanted`. Modules considered
// while `at_start` are permanent.
void interpreter_seek(bool wanted, bool at_start);

// For a new attachment. Nothing has watched the loader since the last one.
void interpreter_start_afresh(void);

// Call for each module that is new, and for each that is unloaded, under the tracker's lock.
void interpreter_consider(const struct loaded_elf *elf);
void interpreter_forget(const struct link_map *module);

// NULL unless there is one whose layout is known.
const struct interpreter *interpreter_get(void);

// The calling thread's state, or 0. `is_running` means that the interpreter's loop is on its stack.
// The interpreter must not be finalizing.
uintptr_t interpreter_thread_state(const struct interpreter *python, bool is_running);

// What the collector is to be told: a Py_Version, with `enum wire_interpreter_gap` above its 32
// bits. It is 0 until an interpreter is found.
uint64_t interpreter_status(void);
void interpreter_note_gap(enum wire_interpreter_gap gap);

#endif
