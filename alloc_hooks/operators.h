// The 20 replaceable C++ operators, by mangled name. Each is followed by its array form.
#ifndef ALLOC_HOOKS_OPERATORS_H
#define ALLOC_HOOKS_OPERATORS_H

#define EACH_PLAIN_NEW(X) X(_Znwm) X(_Znam) X(_ZnwmRKSt9nothrow_t) X(_ZnamRKSt9nothrow_t)

#define EACH_ALIGNED_NEW(X)                                                                        \
  X(_ZnwmSt11align_val_t)                                                                          \
  X(_ZnamSt11align_val_t)                                                                          \
  X(_ZnwmSt11align_val_tRKSt9nothrow_t)                                                            \
  X(_ZnamSt11align_val_tRKSt9nothrow_t)

#define EACH_DELETE(X)                                                                             \
  X(_ZdlPv)                                                                                        \
  X(_ZdaPv)                                                                                        \
  X(_ZdlPvm)                                                                                       \
  X(_ZdaPvm)                                                                                       \
  X(_ZdlPvRKSt9nothrow_t)                                                                          \
  X(_ZdaPvRKSt9nothrow_t)                                                                          \
  X(_ZdlPvSt11align_val_t)                                                                         \
  X(_ZdaPvSt11align_val_t)                                                                         \
  X(_ZdlPvmSt11align_val_t)                                                                        \
  X(_ZdaPvmSt11align_val_t)                                                                        \
  X(_ZdlPvSt11align_val_tRKSt9nothrow_t)                                                           \
  X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

#define EACH_OPERATOR(X) EACH_PLAIN_NEW(X) EACH_ALIGNED_NEW(X) EACH_DELETE(X)

#define OPERATOR_INDEX(name) OPERATOR##name,
enum { EACH_OPERATOR(OPERATOR_INDEX) OPERATOR_COUNT };

#endif
