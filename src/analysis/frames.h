// What each frame is to the user: their own code, a library's, or a wrapper of the allocator.
#ifndef ANALYSIS_FRAMES_H
#define ANALYSIS_FRAMES_H

#include "src/analysis/runtimes.h"

// Extended regular expressions that pass frame_pattern_problem.
typedef ARRAY(const char *) pattern_list;

// All zeros folds the built-in wrappers.
struct frame_rules {
  bool no_folding;
  pattern_list wrappers; // of functions
  pattern_list own;      // of modules and source files
};

// NULL for a valid pattern, or what is wrong with it, which the caller frees.
char *frame_pattern_problem(const char *pattern);

enum frame_role {
  ROLE_LOGIC,
  ROLE_UNNAMED,
  ROLE_ALLOCATOR,        // named like one
  ROLE_STANDARD_LIBRARY, // or a container
  ROLE_DECLARED_WRAPPER,
};

// What the lines of one function share.
struct function {
  uint32_t id;       // dense, from 1
  const char *name;  // short
  const char *label; // the name, with what tells it from other instances of its template
  enum frame_role role;
  enum runtime runtime; // that it is a part of, or that generated it
  bool is_own;          // the user can edit it
  bool is_script;       // it is interpreted, or was generated from source code
  bool is_pool;         // it takes memory for whoever comes next, too
};

static inline bool function_is_own_logic(const struct function *function) {
  return function->is_own && function->role <= ROLE_UNNAMED;
}

// A line of a frame, inlined or not.
struct call {
  const struct source_line *source;
  const struct frame *frame;
  const char *module; // a path, or empty
  const struct function *function;
};

// The calls of one stack, leaf first; at least one. Free `calls.items` when done.
struct path {
  ARRAY(const struct call *) calls;
  uint32_t site;   // the first that is no wrapper
  uint32_t blamed; // the first of the user's own from there on, or else the first with a name
};

// The recording and the rules must outlive it, and it all calls. For one thread.
struct frames *frames_new(const struct recording *recording, const struct frame_rules *rules);
void frames_free(struct frames *frames);

enum recursion { KEEP_RECURSION, FOLD_RECURSION };

// Replaces what `path` held.
void frames_path(struct frames *frames, uint32_t stack, enum recursion recursion,
                 struct path *path);

// Of the calls from `first` outwards.
struct path path_copy(const struct path *path, uint32_t first);

static inline const struct call *path_blamed(const struct path *path) {
  return path->calls.items[path->blamed];
}

// The runtime whose own heap a row with this path is part of, whoever made that grow.
enum runtime path_runtime_heap(const struct path *path, const struct row *row);

// "file.c:12", or else the module's name. The caller frees it.
char *call_place(const struct call *call);

#endif
