// What a profiled process (the host) and a collector exchange. docs/reference/wire-format.md gives
// the rules. Integers are little-endian; times are CLOCK_MONOTONIC nanoseconds.
#ifndef HEAPPROF_WIRE_H
#define HEAPPROF_WIRE_H

#include <stdatomic.h>
#include <stdint.h>

#define WIRE_MAGIC "HEAPPROF"
#define WIRE_OUTBOX_NAME "heapprof-outbox"

enum {
  WIRE_VERSION = 1,
  WIRE_ALIGNMENT = 8,
  WIRE_MAX_RECORD = 16384,
  WIRE_MAX_DEPTH = 1024,
  WIRE_MAX_MODULES = 65535,
  WIRE_MAX_FUNCTIONS = 65535,
  WIRE_MAX_STACKS = 1 << 24,
  WIRE_MAX_BUILD_ID = 32,
  WIRE_MAX_PATH = 4096,
  WIRE_NAME_SIZE = 16,
  WIRE_COMMAND_SIZE = 256,
  WIRE_TOKEN_SIZE = 32,
  WIRE_MAX_RING = 64 << 20,
};

#define WIRE_MAX_INTERVAL (UINT64_C(1) << 40)
#define WIRE_MAX_BLOCK (UINT64_C(1) << 48)
#define WIRE_MAX_WEIGHT (UINT32_C(1) << 28)

// Flipped in the address of a pool's block.
#define WIRE_POOL_BIT (UINT64_C(1) << 55)

enum wire_hello_flag {
  WIRE_HELLO_OUTBOX = 1 << 0,        // the first attached descriptor is the outbox
  WIRE_HELLO_DOOR = 1 << 1,          // the last attached descriptor is the family door
  WIRE_HELLO_FORKED = 1 << 2,        // this image began with fork, not exec
  WIRE_HELLO_OWN_ALLOCATOR = 1 << 3, // malloc is defined ahead of the library
  WIRE_HELLO_MAPPINGS = 1 << 8,      // mappings and thread stacks are recorded
  WIRE_HELLO_ATTACHED = 1 << 16,     // blocks from before `start_time` are unknown
};

// Three bits of the hello's flags.
enum { WIRE_HELLO_ALLOCATOR_SHIFT = 9, WIRE_HELLO_ALLOCATOR_MASK = 7 };

// Three more say what came of patching an allocator that the loader does not bind to the library.
enum { WIRE_HELLO_PATCH_SHIFT = 17, WIRE_HELLO_PATCH_MASK = 7 };

enum wire_patch_outcome {
  WIRE_PATCH_NONE = 0, // no such allocator is known there
  WIRE_PATCH_DONE = 1,
  WIRE_PATCH_NOT_NEEDED = 2,    // a stripped Rust program that reports its blocks itself
  WIRE_PATCH_STRIPPED_RUST = 3, // one that does not
  WIRE_PATCH_NO_ENTRIES = 4,    // they were inlined away
  WIRE_PATCH_UNKNOWN_CODE = 5,  // an entry begins with instructions that cannot be moved
  WIRE_PATCH_NOT_WRITABLE = 6,
  WIRE_PATCH_THREADS_RAN = 7, // before the library had started
};

enum wire_allocator {
  WIRE_ALLOCATOR_UNKNOWN = 0,
  WIRE_ALLOCATOR_GLIBC = 1,
  WIRE_ALLOCATOR_JEMALLOC = 2,
  WIRE_ALLOCATOR_TCMALLOC = 3,
  WIRE_ALLOCATOR_MIMALLOC = 4,
};

// Opens every connection. Stream offset 0 is the byte after its `size` bytes.
struct wire_hello {
  char magic[8];
  uint32_t version;
  uint32_t size;
  uint32_t flags;
  int32_t pid;         // as the host sees it
  uint64_t interval;   // mean bytes between samples
  uint64_t image;      // random; new after each exec or fork
  uint64_t family;     // random; new after each exec, kept across fork
  uint64_t start_time; // of this image: older samples are inherited
  char token[WIRE_TOKEN_SIZE];
  char name[WIRE_NAME_SIZE];
  char command[WIRE_COMMAND_SIZE];
  uint64_t parent_image; // the image that this one was forked from, or 0
  uint64_t exec_time;    // the start time of the family's first image
};

enum wire_exec {
  WIRE_EXEC_NONE = 0,
  WIRE_EXEC_PROGRAM = 1,
  WIRE_EXEC_LISTING = 2,   // the loader will only look at a program, as for ldd
  WIRE_EXEC_ELSEWHERE = 3, // the program will go to another collector
};

// The start of the outbox. The rest of the file, from WIRE_RING_OFFSET, is a ring whose size is a
// power of two. Each side writes its own cache line only, apart from clearing `waiting`.
struct wire_outbox {
  _Atomic uint64_t written;    // stream offset after the last whole record
  _Atomic uint64_t skipped;    // events left out while the collector was not reading
  _Atomic uint64_t exit_time;  // set when the host begins a normal exit
  _Atomic uint32_t behind;     // 1 while events are being left out
  _Atomic uint32_t waiting;    // futex: 1 while the host waits for room
  _Atomic uint32_t unfollowed; // forked children that could not connect
  _Atomic uint32_t in_exec;    // enum wire_exec: a host that ends during one has been replaced
  _Atomic uint64_t lost;       // as in wire_status, for a host that can no longer write records
  char host_padding[16];
  _Atomic uint64_t consumed; // stream offset up to which the ring may be reused
  _Atomic uint64_t alive_at; // when the collector last looked
  char collector_padding[48];
};

enum { WIRE_RING_OFFSET = sizeof(struct wire_outbox) };

enum wire_type {
  WIRE_REPLAY_BEGIN = 1,
  WIRE_REPLAY_END = 2,
  WIRE_MODULE = 3,
  WIRE_STACK = 4,
  WIRE_ALLOC = 5,
  WIRE_RESTORE = 6,
  WIRE_FREE = 7,
  WIRE_LOSS = 8,
  WIRE_MAP = 9,
  WIRE_UNMAP = 10,
  WIRE_SLABS = 11,
  WIRE_FUNCTION = 16,
  WIRE_INTERPRETER = 17,
};

struct wire_header {
  uint16_t type;
  uint16_t size; // of the whole record: a multiple of WIRE_ALIGNMENT
  uint32_t id;   // of the module or stack that the record defines or uses; never 0
};

// REPLAY_BEGIN, REPLAY_END and LOSS.
struct wire_status {
  struct wire_header header;
  uint64_t time;
  uint64_t skipped; // so far; a replay makes up for these in the live heap
  uint64_t lost;    // so far; nothing makes up for these
};

struct wire_module {
  struct wire_header header;
  uint64_t start, end; // the addresses that it occupies
  uint64_t bias;       // run-time address minus ELF address
  uint64_t time;       // when the host saw it there, if it has no build id; else 0
  uint8_t is_executable;
  uint8_t build_id_size;
  uint8_t padding[6];
  uint8_t build_id[WIRE_MAX_BUILD_ID];
  char path[]; // ends with NUL
};

// Why a walk ended. Every value but the first marks a cut stack.
enum wire_stack_end {
  WIRE_STACK_WHOLE = 0,
  WIRE_STACK_TOO_DEEP = 1,
  WIRE_STACK_UNKNOWN_CODE = 2, // no unwind table, and no believable frame pointer
  WIRE_STACK_BAD_FRAME = 3,    // a rule led outside the stack or could not be followed
};

// The allocation function that the innermost frame called.
enum wire_entry {
  WIRE_ENTRY_UNKNOWN = 0,
  WIRE_ENTRY_MALLOC = 1,
  WIRE_ENTRY_CALLOC = 2,
  WIRE_ENTRY_REALLOC = 3,
  WIRE_ENTRY_REALLOCARRAY = 4,
  WIRE_ENTRY_POSIX_MEMALIGN = 5,
  WIRE_ENTRY_ALIGNED_ALLOC = 6,
  WIRE_ENTRY_MEMALIGN = 7,
  WIRE_ENTRY_VALLOC = 8,
  WIRE_ENTRY_PVALLOC = 9,
  WIRE_ENTRY_NEW = 10,
  WIRE_ENTRY_NEW_ARRAY = 11,
  WIRE_ENTRY_MALLOCX = 12,
  WIRE_ENTRY_RALLOCX = 13,
  WIRE_ENTRY_XALLOCX = 14,
  WIRE_ENTRY_POOL = 15,
  WIRE_ENTRY_PYTHON_OBJECT = 16, // its address is one more than the object's
};

struct wire_stack {
  struct wire_header header;
  uint16_t depth;
  uint8_t end;   // enum wire_stack_end
  uint8_t entry; // enum wire_entry
  // If not 0, frames were left out after this many. TOO_DEEP then means that the rest is whole.
  uint16_t hole_at;
  uint8_t padding[2];
  char thread[WIRE_NAME_SIZE];
  // `depth` addresses, leaf first, each inside its call instruction;
  // then `depth` uint16_t module ids, 0 for code outside any module.
  uint64_t frames[];
};

// A line of a script takes the place of an address in a stack, with module id 0.
#define WIRE_SCRIPT_BIT (UINT64_C(1) << 63)

// `function` is 0 if it has no record.
static inline uint64_t wire_script_frame(uint32_t function, uint32_t line) {
  return WIRE_SCRIPT_BIT | (uint64_t)function << 32 | line;
}

static inline uint32_t wire_script_function(uint64_t frame) {
  return (uint32_t)((frame & ~WIRE_SCRIPT_BIT) >> 32);
}

struct wire_function {
  struct wire_header header;
  char texts[]; // its name and then its file, each ending with NUL
};

enum wire_interpreter_gap {
  WIRE_INTERPRETER_UNKNOWN = 1 << 0,    // neither frames nor small objects are recorded
  WIRE_INTERPRETER_NO_OBJECTS = 1 << 1, // small objects have bypassed the hooks
  WIRE_INTERPRETER_NAMES_FULL = 1 << 2, // some functions have no record
};

struct wire_interpreter {
  struct wire_header header;
  uint32_t version; // as CPython's Py_Version; 0 if older than 3.9
  uint32_t gaps;    // enum wire_interpreter_gap
};

// ALLOC, and RESTORE for a sample that is not new: a replayed one, or one whose realloc failed.
struct wire_alloc {
  struct wire_header header;
  uint64_t time; // of the allocation
  uint64_t address;
  uint64_t size;
};

struct wire_free {
  struct wire_header header;
  uint64_t time;
  uint64_t address;
};

enum wire_mapping_kind {
  WIRE_MAPPING_PRIVATE = 0,
  WIRE_MAPPING_SHARED = 1,
  WIRE_MAPPING_THREAD = 2,       // the stack of a thread, charged to its creator
  WIRE_MAPPING_ENDED_THREAD = 3, // the same, of one that was neither joined nor detached
};

// Takes the place of whatever it overlaps.
struct wire_map {
  struct wire_header header;
  uint64_t time; // of the mapping's birth
  uint64_t address;
  uint64_t size;
  uint32_t weight; // how many like it this one stands for
  uint32_t kind;   // enum wire_mapping_kind
};

// SLABS is a header followed by any number of these. Each tells how full a sample's slab is.
struct wire_slab {
  uint64_t address;
  uint32_t used, regions;
};

struct wire_unmap {
  struct wire_header header;
  uint64_t time;
  uint64_t address;
  uint64_t size;
};

#endif
