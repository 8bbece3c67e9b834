// runtime.asmcgocall keeps two neighbouring words in its frame: the goroutine, whose record begins
// with the bounds of its stack, and how far below the top of that it was called. Their place and
// order differ between releases and architectures, so each pair is tried.
#include "src/preload/unwind/goroutine.h"

#include "src/preload/os/sys.h"

enum { WORD = sizeof(uintptr_t), WORDS_SEARCHED = 7, LOWEST_ADDRESS = 1 << 20 };
enum { SMALLEST_STACK = 2048, LARGEST_STACK = 1 << 30 };

static bool step_with(struct cursor *cursor, uintptr_t goroutine, uintptr_t depth) {
  if (depth == 0 || depth > LARGEST_STACK || goroutine < LOWEST_ADDRESS ||
      (depth | goroutine) % WORD != 0 || !sys_can_read(goroutine, 2 * sizeof(uintptr_t)))
    return false;
  uintptr_t low = load_word(goroutine), high = load_word(goroutine + WORD), size = high - low;
  if (size < SMALLEST_STACK || size > LARGEST_STACK || (size & (size - 1)) != 0 || depth >= size)
    return false;
  struct cursor caller = *cursor;
  caller.sp = high - depth;
  // On aarch64 the switch overwrites the frame pointer, but Go keeps its record just below a frame.
  if (MACHINE_RETURN_SLOT == 0)
    caller.fp = caller.sp -= WORD;
  // A callback into Go may have moved the stack since the frame pointer was saved.
  if (caller.fp >= high || !step_by_frame_pointer(&caller))
    return false;
  *cursor = caller;
  return true;
}

bool step_to_goroutine(struct cursor *cursor) {
  uintptr_t word, previous = 0;
  for (size_t i = 0; i < WORDS_SEARCHED; i++, previous = word) {
    if (!stack_read(&cursor->stack, cursor->sp + i * WORD, &word))
      return false;
    if (MACHINE_RETURN_SLOT == 0 ? step_with(cursor, previous, word)
                                 : step_with(cursor, word, previous))
      return true;
  }
  return false;
}
