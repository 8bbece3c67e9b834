#include "src/preload/patch/decode_x86_64.h"

#include <string.h>

// What follows each opcode, in rows of 16 as in Intel's opcode maps.
//   .  unknown       -  nothing     m  ModRM        r  nothing, and flow ends
//   b  8-bit value   z  16 or 32    v  16, 32 or 64 B  ModRM and b    Z  ModRM and z
//   j  short branch  J  short jump  n  near branch  N  near jump      c  call
//   t  group 3, in which only `test` has a value    f  group 5        p  padding
static const char ONE_BYTE[] = "mmmmbz..mmmmbz.."
                               "mmmmbz..mmmmbz.."
                               "mmmmbz..mmmmbz.."
                               "mmmmbz..mmmmbz.."
                               "................"
                               "----------------"
                               "...m....zZbB...."
                               "jjjjjjjjjjjjjjjj"
                               "BZ.Bmmmmmmmm.m.."
                               "p---------......"
                               "....----bz------"
                               "bbbbbbbbvvvvvvvv"
                               "BB.r..BZ.-..p..."
                               "mmmm............"
                               "........cN.J...."
                               "......tt......mf";
static const char TWO_BYTES[] = "...........r.m.."
                                "mmmmmmmmm.....mp"
                                "........mmmmmmmm"
                                "................"
                                "mmmmmmmmmmmmmmmm"
                                "mmmmmmmmmmmmmmmm"
                                "mmmmmmmmmmmmmmmm"
                                "BBBBmmm.......mm"
                                "nnnnnnnnnnnnnnnn"
                                "mmmmmmmmmmmmmmmm"
                                "...mBm.....mBm.m"
                                "mm.m..mmm.Bmmmmm"
                                "mmB.BBB.--------"
                                ".mmmmmmmmmmmmmmm"
                                "mmmmmmmmmmmmmmmm"
                                ".mmmmmmmmmmmmmm.";

enum { LONGEST = 15, OPERAND_SIZE = 0x66, ESCAPE = 0x0f, REX_WIDE = 8 };

static bool is_prefix(uint8_t byte) {
  return byte != 0 && strchr("\x2e\x3e\x64\x65\x66\xf0\xf2\xf3", byte) != NULL;
}

static int32_t read_i32(const uint8_t *bytes) {
  int32_t value;
  memcpy(&value, bytes, sizeof value);
  return value;
}

// Returns the offset after the ModRM byte at `at`, its SIB byte and its displacement.
static size_t pass_operand(const uint8_t *code, size_t at, struct x86_instruction *out) {
  unsigned mode = code[at] >> 6, base = code[at] & 7;
  at++;
  if (mode == 3)
    return at;
  if (mode == 0 && base == 5) {
    out->relative_at = (uint8_t)at;
    out->distance = read_i32(code + at);
  }
  if (base == 4)
    base = code[at++] & 7;
  return at + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

static size_t pass_distance(const uint8_t *code, size_t at, char form,
                            struct x86_instruction *out) {
  bool is_short = form == 'j' || form == 'J';
  out->flow = form == 'c' ? X86_CALL : form == 'j' || form == 'n' ? X86_BRANCH : X86_JUMP;
  out->condition = code[at - 1] & 0xf;
  out->distance = is_short ? (int8_t)code[at] : read_i32(code + at);
  return at + (is_short ? 1 : 4);
}

bool x86_decode(const uint8_t *code, size_t available, struct x86_instruction *out) {
  uint8_t bytes[2 * LONGEST] = {0}; // so that nothing past `available` is read
  available = min_u64(available, LONGEST);
  memcpy(bytes, code, available);
  *out = (struct x86_instruction){.flow = X86_GOES_ON};

  size_t at = 0, full = 4;
  for (; is_prefix(bytes[at]); at++)
    full = bytes[at] == OPERAND_SIZE ? 2 : full;
  uint8_t rex = (bytes[at] & 0xf0) == 0x40 ? bytes[at++] : 0;
  full = rex & REX_WIDE ? 4 : full;
  bool escaped = bytes[at] == ESCAPE;
  at += escaped;
  uint8_t opcode = bytes[at++];
  char form = (escaped ? TWO_BYTES : ONE_BYTE)[opcode];
  unsigned operation = bytes[at] >> 3 & 7;
  bool is_transaction = !escaped && (opcode | 1) == 0xc7 && operation != 0;
  if (form == '.' || is_transaction || (form == 'f' && operation % 2 == 1 && operation > 1))
    return false;

  if (strchr("jJnNc", form) != NULL) {
    if (full == 2) // processors disagree about these
      return false;
    at = pass_distance(bytes, at, form, out);
  }
  if (strchr("mBZtf", form) != NULL || (form == 'p' && escaped))
    at = pass_operand(bytes, at, out);
  if (form == 't' && operation < 2)
    form = opcode & 1 ? 'z' : 'b';
  if (form == 'b' || form == 'B')
    at += 1;
  else if (form == 'z' || form == 'Z' || form == 'v')
    at += form == 'v' && (rex & REX_WIDE) ? 8 : full;
  else if (form == 'p' && (escaped || rex == 0))
    out->flow = X86_PADDING;
  else if (form == 'r' || (form == 'f' && operation == 4))
    out->flow = X86_ENDS;
  else if (form == 'f' && operation == 2)
    out->flow = X86_CALL_INDIRECT;
  out->length = (uint8_t)at;
  return at <= available;
}
