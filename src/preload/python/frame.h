// Reads one of the interpreter's frames. Safe inside malloc, without the GIL, for a frame that the
// calling thread is running: that keeps its code object alive, and those do not change.
#ifndef PRELOAD_PYTHON_FRAME_H
#define PRELOAD_PYTHON_FRAME_H

#include "src/preload/python/interpreter.h"

// Room for a function's name and its file. Longer ones lose their beginning.
enum { PYTHON_NAME_ROOM = 256, PYTHON_FILE_ROOM = 1024 };
struct python_texts {
  char bytes[PYTHON_NAME_ROOM + PYTHON_FILE_ROOM];
};

// The innermost frame of a thread's state, or 0.
uintptr_t python_frame_innermost(const struct python_layout *layout, uintptr_t state);

// Whether the frame only marks where C code entered the interpreter's loop. It lies on the C stack.
bool python_frame_is_marker(const struct python_layout *layout, uintptr_t frame);

// Whether a traceback would show it: it has code, and has begun to run that.
bool python_frame_is_shown(const struct interpreter *python, uintptr_t frame);

// For a pointer that may be stale: asks the kernel before each read.
bool python_frame_is_sound(const struct interpreter *python, uintptr_t frame);

// The word that stands for a shown frame in a stack record.
uint64_t python_frame_word(const struct interpreter *python, uintptr_t frame,
                           struct python_texts *scratch);

#endif
