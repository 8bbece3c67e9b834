// One instruction becomes a branch. A stub uses x16 and x17, which any call may change.
#include "src/preload/patch/stub.h"

#ifdef __aarch64__

#include <string.h>

enum { WORD = 4, X5 = 5, X16 = 16, X17 = 17, MOST_LITERALS = 6 };

#define BRANCH 0x14000000U
#define PACIASP 0xd503233fU
#define PACIBSP 0xd503237fU
#define PAC_TO_AUT 0x80U // turns either into the instruction that undoes it

const size_t STUB_REACH = (size_t)120 << 20;

struct writer {
  struct stub *stub;
  size_t size, literals; // those fill the stub from its end
  bool failed;
};

static uintptr_t here(const struct writer *out) {
  return out->stub->address + out->size;
}

static void put(struct writer *out, uint32_t word) {
  out->failed |= out->size + WORD > STUB_SIZE - MOST_LITERALS * sizeof(uint64_t);
  if (!out->failed) {
    memcpy(out->stub->code + out->size, &word, WORD);
    out->size += WORD;
  }
}

static int64_t signed_field(uint32_t word, unsigned low, unsigned bits) {
  return (int64_t)((uint64_t)word << (64 - low - bits)) >> (64 - bits);
}

// `word`, with a distance in instructions in the field of `bits` bits that begins at `low`.
static uint32_t with_distance(struct writer *out, uint32_t word, unsigned low, unsigned bits,
                              int64_t bytes) {
  uint32_t mask = ((1U << bits) - 1) << low;
  word = (word & ~mask) | ((uint32_t)(bytes / WORD) << low & mask);
  out->failed |= signed_field(word, low, bits) * WORD != bytes;
  return word;
}

static void put_jump(struct writer *out, uintptr_t target) {
  put(out, with_distance(out, BRANCH, 0, 26, (int64_t)(target - here(out))));
}

static void put_with_target(struct writer *out, uint32_t word, uintptr_t target) {
  put(out, with_distance(out, word, 5, 19, (int64_t)(target - here(out))));
}

static void put_load(struct writer *out, unsigned reg, uint64_t value) {
  size_t at = STUB_SIZE - ++out->literals * sizeof value;
  memcpy(out->stub->code + at, &value, sizeof value);
  put_with_target(out, 0x58000000U | reg, out->stub->address + at); // ldr reg, literal
}

static void put_test(struct writer *out, const struct stub_request *request, uintptr_t to_handler) {
  if (request->test == STUB_IF_DUE) {
    put_load(out, X17, (uintptr_t)request->countdown - (uintptr_t)__builtin_thread_pointer());
    put(out, 0xd53bd050);                         // mrs  x16, tpidr_el0
    put(out, 0x8b110210);                         // add  x16, x16, x17
    put(out, 0xf9400211);                         // ldr  x17, [x16]
    put(out, 0xeb000231);                         // subs x17, x17, x0
    put(out, 0xf9000211);                         // str  x17, [x16]
    put_with_target(out, 0x54000009, to_handler); // b.ls
  } else if (request->test == STUB_IF_MARKED) {
    put_load(out, X16, (uintptr_t)request->bits->hashed.bytes);
    put_load(out, X17, HASHED_MULTIPLIER);
    put(out, 0x9b007e31);                           // mul  x17, x17, x0
    put(out, 0xd340fe31 | HASHED_BYTE_SHIFT << 16); // lsr  x17, x17, shift
    put(out, 0x38716a11);                           // ldrb w17, [x16, x17]
    put_with_target(out, 0x35000011, to_handler);   // cbnz w17
  } else {
    put_jump(out, to_handler);
  }
}

// Conditional branches reach too little, so the moved one only chooses between two jumps.
static void move_branch(struct writer *out, uint32_t word, unsigned bits, uintptr_t from) {
  put(out, with_distance(out, word, 5, bits, 2 * WORD));
  put_jump(out, from + WORD);
  put_jump(out, from + signed_field(word, 5, bits) * WORD);
}

static bool is_hint(uint32_t word) {
  return (word & 0xfffff01f) == 0xd503201f;
}

static bool move(struct writer *out, uintptr_t from) {
  uint32_t word = *(const uint32_t *)from;
  bool is_return = (word & 0xfffffc1f) == 0xd65f0000;
  bool is_branch_or_system = (word & 0x1c000000) == 0x14000000;
  bool reads_system_register = (word & 0xfff00000) == 0xd5300000;
  bool loads_literal = (word & 0x3b000000) == 0x18000000;
  bool is_unallocated = (word & 0x18000000) == 0; // or of the scalable extensions
  if ((word & 0xfc000000) == BRANCH) {
    put_jump(out, from + signed_field(word, 0, 26) * WORD);
  } else if ((word & 0x7e000000) == 0x34000000 || (word & 0xff000010) == 0x54000000) {
    move_branch(out, word, 19, from); // cbz, cbnz, b.cond
  } else if ((word & 0x7e000000) == 0x36000000) {
    move_branch(out, word, 14, from); // tbz, tbnz
  } else if ((word & 0x1f000000) == 0x10000000) {
    int64_t distance = signed_field(word, 5, 19) * 4 + (word >> 29 & 3); // adr, adrp
    put_load(out, word & 31, word >> 31 ? (from & -4096UL) + distance * 4096 : from + distance);
    put_jump(out, from + WORD);
  } else if (loads_literal || is_unallocated ||
             (is_branch_or_system && !is_return && !reads_system_register && !is_hint(word))) {
    return false;
  } else {
    put(out, word);
    put_jump(out, from + WORD);
  }
  return true;
}

bool stub_make(const struct stub_request *request, struct stub *stub) {
  // Under branch protection an indirect call must land on the function's own bti or pac.
  uint32_t first = *(const uint32_t *)request->function;
  bool signs = first == PACIASP || first == PACIBSP, is_landing = (first & ~0xc0U) == 0xd503241f;
  uintptr_t site = request->function + (signs || is_landing ? WORD : 0);
  if (site + WORD > request->function + request->function_size)
    return false;

  struct writer out = {.stub = stub};
  memset(stub->code, 0, sizeof stub->code);
  if (request->context != NULL)
    put_load(&out, X5, (uintptr_t)request->context);
  put_load(&out, X16, (uintptr_t)request->handler);
  put(&out, 0xd61f0200); // br x16
  uint32_t jump = with_distance(&out, BRANCH, 0, 26, (int64_t)(here(&out) - site));
  if (signs)
    put(&out, first | PAC_TO_AUT);
  put_test(&out, request, stub->address);
  stub->original = (void *)here(&out);
  if (signs)
    put(&out, first);

  stub->patch = (struct patch){.address = site, .size = WORD};
  memcpy(stub->patch.jump, &jump, WORD);
  memcpy(stub->patch.original, (const void *)site, WORD);
  return move(&out, site) && !out.failed;
}

#endif
