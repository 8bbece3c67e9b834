#ifndef MODEL_SOURCE_LINE_H
#define MODEL_SOURCE_LINE_H

// A place in a program. The strings are never NULL; what is unknown is empty or 0.
struct source_line {
  const char *function;    // demangled
  const char *system_name; // as the linker knows it
  const char *file;
  int line;
};

#endif
