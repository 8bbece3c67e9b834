// A stub uses r10 and r11, which hold no argument and which no caller expects to keep.
#include "src/preload/patch/stub.h"

#ifdef __x86_64__

#include <string.h>

#include "src/preload/patch/decode_x86_64.h"

enum { JUMP_SIZE = 5, SHORT_REACH = 128, FUNCTION_ALIGNMENT = 16 };
enum { NEAR_JUMP = 0xe9, TRAP = 0xcc, BELOW_OR_EQUAL = 6, NOT_ZERO = 5 };

const size_t STUB_REACH = (size_t)1 << 30;

struct writer {
  struct stub *stub;
  size_t size;
  bool failed;
};

static uintptr_t here(const struct writer *out) {
  return out->stub->address + out->size;
}

static void put(struct writer *out, const void *bytes, size_t size) {
  out->failed |= out->size + size > STUB_SIZE;
  if (!out->failed) {
    memcpy(out->stub->code + out->size, bytes, size);
    out->size += size;
  }
}

#define PUT(out, literal) put(out, literal, sizeof(literal) - 1)

static void put_32(struct writer *out, int64_t value) {
  out->failed |= value != (int32_t)value;
  put(out, &value, sizeof(int32_t));
}

static void put_64(struct writer *out, uint64_t value) {
  put(out, &value, sizeof value);
}

static void put_jump(struct writer *out, uintptr_t target) {
  put(out, (uint8_t[]){NEAR_JUMP}, 1);
  put_32(out, (int64_t)(target - (here(out) + 4)));
}

static void put_branch(struct writer *out, uint8_t condition, uintptr_t target) {
  put(out, (uint8_t[]){0x0f, 0x80 | condition}, 2);
  put_32(out, (int64_t)(target - (here(out) + 4)));
}

static void put_way_to_handler(struct writer *out, const struct stub_request *request) {
  if (request->context != NULL) {
    PUT(out, "\x49\xb9"); // mov $context, %r9
    put_64(out, (uintptr_t)request->context);
  }
  PUT(out, "\xff\x25\0\0\0\0"); // jmp *0(%rip)
  put_64(out, (uintptr_t)request->handler);
}

static void put_test(struct writer *out, const struct stub_request *request, uintptr_t to_handler) {
  if (request->test == STUB_IF_DUE) {
    uintptr_t thread;
    __asm__("mov %%fs:0, %0" : "=r"(thread));
    PUT(out, "\x64\x48\x29\x3c\x25"); // sub %rdi, %fs:countdown
    put_32(out, (int64_t)((uintptr_t)request->countdown - thread));
    put_branch(out, BELOW_OR_EQUAL, to_handler);
  } else if (request->test == STUB_IF_MARKED) {
    uintptr_t bytes = (uintptr_t)request->bits->hashed.bytes;
    PUT(out, "\x49\xba"); // mov $bytes, %r10
    put_64(out, bytes);
    PUT(out, "\x49\xbb"); // mov $multiplier, %r11
    put_64(out, HASHED_MULTIPLIER);
    PUT(out, "\x4c\x0f\xaf\xdf");                                  // imul %rdi, %r11
    put(out, (uint8_t[]){0x49, 0xc1, 0xeb, HASHED_BYTE_SHIFT}, 4); // shr $shift, %r11
    PUT(out, "\x43\x80\x3c\x1a\x00");                              // cmpb $0, (%r10,%r11)
    put_branch(out, NOT_ZERO, to_handler);
  }
}

static bool has_shadow_stack(void) {
  uint64_t pointer = 0;
  __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(pointer)); // rdssp, or else a nop
  return pointer != 0;
}

// The callee returns into the function itself, where unwind tables describe the frame.
static void move_call(struct writer *out, const struct x86_instruction *call, uintptr_t end) {
  bool is_direct = call->flow == X86_CALL;
  out->failed |= has_shadow_stack() || (!is_direct && call->relative_at == 0);
  PUT(out, "\xff\x35"); // push the word that follows the jump
  put_32(out, is_direct ? JUMP_SIZE : 6);
  if (is_direct) {
    put_jump(out, end + call->distance);
  } else {
    PUT(out, "\xff\x25"); // jmp *slot(%rip)
    put_32(out, (int64_t)(end + call->distance - (here(out) + 4)));
  }
  put_64(out, end);
}

// Returns whether the instruction that followed it must come next.
static bool move(struct writer *out, const uint8_t *code, const struct x86_instruction *moved) {
  uintptr_t end = (uintptr_t)code + moved->length, target = end + moved->distance;
  if (moved->flow == X86_CALL || moved->flow == X86_CALL_INDIRECT) {
    move_call(out, moved, end);
    return false;
  }
  if (moved->flow == X86_JUMP) {
    put_jump(out, target);
  } else if (moved->flow == X86_BRANCH) {
    put_branch(out, moved->condition, target);
  } else if (moved->relative_at != 0) {
    uintptr_t new_end = here(out) + moved->length;
    put(out, code, moved->relative_at);
    put_32(out, (int64_t)(target - new_end));
    put(out, code + moved->relative_at + 4, moved->length - moved->relative_at - 4U);
  } else {
    put(out, code, moved->length);
  }
  return moved->flow != X86_JUMP && moved->flow != X86_ENDS;
}

// A function that is shorter than the jump may borrow the padding that aligns the next one.
static bool is_padding(const uint8_t *code, size_t from) {
  size_t room = round_up((uintptr_t)code + from, FUNCTION_ALIGNMENT) - (uintptr_t)code;
  for (struct x86_instruction next; from < JUMP_SIZE; from += next.length)
    if (!x86_decode(code + from, room - from, &next) || next.flow != X86_PADDING)
      return false;
  return true;
}

static bool is_inside_jump(int64_t offset) {
  return offset > 0 && offset < JUMP_SIZE;
}

// Whether the function may jump into the middle of the patch. Past the first instruction that we
// do not know, and for near jumps everywhere, any byte may be an opcode.
static bool may_loop_into_patch(const uint8_t *code, size_t size) {
  size_t at = 0;
  struct x86_instruction seen;
  for (; at < SHORT_REACH + JUMP_SIZE && x86_decode(code + at, size - at, &seen); at += seen.length)
    if ((seen.flow == X86_BRANCH || seen.flow == X86_JUMP) &&
        is_inside_jump((int64_t)at + seen.length + seen.distance))
      return true;
  for (; at + 2 <= size; at++) {
    bool is_short = (code[at] & 0xf0) == 0x70 || code[at] == 0xeb || (code[at] & 0xfc) == 0xe0;
    if (is_short && is_inside_jump((int64_t)at + 2 + (int8_t)code[at + 1]))
      return true;
    if ((code[at] == NEAR_JUMP || code[at] == 0x0f) && x86_decode(code + at, size - at, &seen) &&
        (seen.flow == X86_BRANCH || seen.flow == X86_JUMP) &&
        is_inside_jump((int64_t)at + seen.length + seen.distance))
      return true;
  }
  return false;
}

static bool move_first_instructions(struct writer *out, const uint8_t *code, size_t size) {
  size_t at = 0;
  for (struct x86_instruction next; at < JUMP_SIZE;) {
    if (!x86_decode(code + at, size - at, &next) || code[at] == TRAP) // a debugger's breakpoint
      return false;
    out->stub->patch.moved_to[at] = here(out);
    bool goes_on = move(out, code + at, &next);
    at += next.length;
    if (!goes_on)
      return is_padding(code, at);
  }
  put_jump(out, (uintptr_t)code + at);
  return true;
}

bool stub_make(const struct stub_request *request, struct stub *stub) {
  const uint8_t *code = (const uint8_t *)request->function;
  struct writer out = {.stub = stub};
  memset(stub->code, TRAP, sizeof stub->code);
  stub->patch = (struct patch){.address = request->function, .size = JUMP_SIZE};
  put_way_to_handler(&out, request);
  out.size = round_up(out.size, FUNCTION_ALIGNMENT);
  uintptr_t start = request->test == STUB_ALWAYS ? stub->address : here(&out);
  put_test(&out, request, stub->address);
  stub->original = (void *)here(&out);
  if (!move_first_instructions(&out, code, request->function_size) ||
      may_loop_into_patch(code, request->function_size))
    return false;

  int64_t distance = (int64_t)(start - (request->function + JUMP_SIZE));
  stub->patch.moved_to[0] = 0; // a thread there takes the jump
  stub->patch.jump[0] = NEAR_JUMP;
  memcpy(stub->patch.jump + 1, &distance, sizeof(int32_t));
  memcpy(stub->patch.original, code, JUMP_SIZE);
  return !out.failed && distance == (int32_t)distance;
}

#endif
