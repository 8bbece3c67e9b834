#include "src/preload/python/frame.h"

#include "src/common/hash.h"
#include "src/preload/os/sys.h"
#include "src/preload/python/function_table.h"
#include "src/preload/python/line_table.h"

enum { OWNED_BY_GENERATOR = 1, OWNED_BY_C_STACK = 3, REFERENCE_TAG = 3, CODE_UNIT = 2 };
enum { CACHE_SIZE = 2048, LINE_BYTES_HASHED = 128, FRAME_SIZE_READ = 112 };

// Caches what python_frame_word gives. A code object's address is soon used again, so the key is a
// hash of its contents. `check` is the key xor `word`, so a slot that two threads have each half
// written does not match.
static struct { _Atomic uint64_t check, word; } cache[CACHE_SIZE];

uintptr_t python_frame_innermost(const struct python_layout *layout, uintptr_t state) {
  if (layout->thread.cframe == 0)
    return python_word(state, layout->thread.frame);
  uintptr_t cframe = python_word(state, layout->thread.cframe);
  return cframe == 0 ? 0 : python_word(cframe, layout->cframe.frame);
}

bool python_frame_is_marker(const struct python_layout *layout, uintptr_t frame) {
  return layout->minor >= 12 && python_byte(frame, layout->frame.owner) >= OWNED_BY_C_STACK;
}

static uintptr_t code_of(const struct python_layout *layout, uintptr_t frame) {
  return python_word(frame, layout->frame.code) & ~(uintptr_t)REFERENCE_TAG;
}

// In bytes. Negative before the first instruction.
static int64_t instruction_offset(const struct python_layout *layout, uintptr_t frame) {
  if (layout->minor < 11)
    return (int64_t)python_int(frame, layout->frame.instruction) *
           (layout->minor == 10 ? CODE_UNIT : 1);
  uintptr_t code = code_of(layout, frame), bytecode = code + layout->code.size;
  // Each thread of a free-threaded build runs a copy of its own.
  int32_t copy =
      layout->frame.bytecode_index == 0 ? 0 : python_int(frame, layout->frame.bytecode_index);
  if (copy > 0)
    bytecode = python_word(python_word(code, layout->code.bytecode_copies),
                           sizeof(uintptr_t) * (1 + (size_t)copy));
  return (int64_t)(python_word(frame, layout->frame.instruction) - bytecode);
}

static bool has_code(const struct interpreter *python, uintptr_t frame) {
  const struct python_layout *layout = python->layout;
  uintptr_t code = code_of(layout, frame);
  // 3.11 releases a frame's code before it leaves the frame, and callbacks may run in between.
  return code != 0 &&
         python_word(code, PYTHON_OBJECT_TYPE + layout->header_extra) == python->code_type &&
         (layout->minor != 11 || python_word(code, 0) != 0);
}

bool python_frame_is_shown(const struct interpreter *python, uintptr_t frame) {
  const struct python_layout *layout = python->layout;
  if (!has_code(python, frame))
    return false;
  return layout->minor < 11 || python_byte(frame, layout->frame.owner) == OWNED_BY_GENERATOR ||
         instruction_offset(layout, frame) >=
             (int64_t)CODE_UNIT * python_int(code_of(layout, frame), layout->code.first_traceable);
}

bool python_frame_is_sound(const struct interpreter *python, uintptr_t frame) {
  const struct python_layout *layout = python->layout;
  return sys_can_read(frame, FRAME_SIZE_READ) &&
         sys_can_read(code_of(layout, frame), layout->code.size) && has_code(python, frame);
}

struct string {
  const uint8_t *data;
  size_t length, width; // in characters, and the bytes of each
};

static struct string string_at(const struct python_layout *layout, uintptr_t string) {
  enum { KIND = 7, COMPACT = 8, ASCII = 16 };
  uint32_t state = (uint32_t)python_int(string, PYTHON_STRING_STATE + layout->header_extra) >>
                   layout->string.kind_shift;
  uintptr_t data = string + (state & ASCII ? layout->string.ascii_data : layout->string.other_data);
  if (!(state & COMPACT)) // an instance of a subclass keeps its characters apart
    data = python_word(string, layout->string.other_data);
  size_t length = python_word(string, PYTHON_OBJECT_LENGTH + layout->header_extra);
  return (struct string){(const uint8_t *)data, data == 0 ? 0 : length, state & KIND};
}

// Returns the number of bytes, which is at most four.
static size_t encode_utf8(uint32_t character, char *out) {
  // The second range stands for the bytes of a path that were not UTF-8.
  if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
    out[0] = (char)(character == 0 ? '?' : character);
    return 1;
  }
  size_t size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
  for (size_t i = size - 1; i > 0; i--, character >>= 6)
    out[i] = (char)(0x80 | (character & 0x3f));
  out[0] = (char)(0xff00U >> size | character);
  return size;
}

// Writes at most `room` bytes, the last of them a NUL. Returns their number.
static size_t copy_string(struct string string, char *out, size_t room) {
  size_t size = 0, most = (room - 1) / min_u64(string.width + 1, 4);
  for (size_t i = string.length - min_u64(string.length, most); i < string.length; i++) {
    uint32_t character = 0;
    for (size_t byte = min_u64(string.width, sizeof character); byte-- > 0;)
      character = character << 8 | string.data[i * string.width + byte];
    size += encode_utf8(character, out + size);
  }
  out[size] = '\0';
  return size + 1;
}

static uint64_t add_string(uint64_t hash, struct string string) {
  return hash_add(hash, hash_bytes(string.data, string.length * string.width));
}

uint64_t python_frame_word(const struct interpreter *python, uintptr_t frame,
                           struct python_texts *scratch) {
  const struct python_layout *layout = python->layout;
  uintptr_t code = code_of(layout, frame), bytes = python_word(code, layout->code.line_table);
  struct string name = string_at(layout, python_word(code, layout->code.name));
  struct string file = string_at(layout, python_word(code, layout->code.file));
  struct line_table lines = {
      .minor = layout->minor,
      .bytes = (const uint8_t *)bytes + PYTHON_BYTES_DATA + layout->header_extra,
      .size = python_word(bytes, PYTHON_OBJECT_LENGTH + layout->header_extra),
      .first_line = python_int(code, layout->code.first_line)};
  int64_t offset = instruction_offset(layout, frame);

  // A long table is known by its address, its size and its beginning.
  uint64_t key = hash_bytes(lines.bytes, min_u64(lines.size, LINE_BYTES_HASHED));
  key = hash_add(hash_add(hash_add(key, bytes), lines.size), (uint64_t)lines.first_line);
  key = hash_mix(hash_add(add_string(add_string(key, name), file), (uint64_t)offset));
  // Pairs with the release below, so that a function's entry is seen with its id.
  uint64_t word = atomic_load_explicit(&cache[key % CACHE_SIZE].word, memory_order_acquire);
  if ((atomic_load_explicit(&cache[key % CACHE_SIZE].check, memory_order_relaxed) ^ word) == key)
    return word;

  size_t size = copy_string(name, scratch->bytes, PYTHON_NAME_ROOM);
  size += copy_string(file, scratch->bytes + size, PYTHON_FILE_ROOM);
  uint32_t function = function_table_intern(scratch->bytes, size);
  uint32_t line =
      offset < 0 ? (uint32_t)lines.first_line : line_table_find(&lines, (uint64_t)offset);
  if (function == 0)
    interpreter_note_gap(WIRE_INTERPRETER_NAMES_FULL);
  word = wire_script_frame(function, function == 0 || line > INT32_MAX ? 0 : line);
  atomic_store_explicit(&cache[key % CACHE_SIZE].check, key ^ word, memory_order_relaxed);
  atomic_store_explicit(&cache[key % CACHE_SIZE].word, word, memory_order_release);
  return word;
}
