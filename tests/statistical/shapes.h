// What the memory of one call path may do. Each shape is given its size in samples: what it holds
// when it is full or, for a leak, at the end.
#ifndef TESTS_STATISTICAL_SHAPES_H
#define TESTS_STATISTICAL_SHAPES_H

#include "tests/statistical/simulation.h"

// Makes one or more rows under `stack`.
struct shape {
  const char *name;
  void (*make)(struct simulation *run, uint32_t stack, double size);
};

// Each list ends with a NULL name.
struct shape_set {
  const struct shape *bounded, *leaks;
  const enum load *loads;
  size_t load_count;
};

// The method has been tuned on these three.
extern const struct shape_set known_shapes, server_shapes, hard_shapes;
// It has not been tuned on this one. If that changes, write a new set to judge it by.
extern const struct shape_set field_shapes;

#define SHAPE(name)                                                                                \
  { #name, name }

#endif
