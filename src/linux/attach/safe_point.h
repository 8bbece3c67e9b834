// Decides whether a stopped thread could call dlopen and malloc from where it stands.
#ifndef LINUX_ATTACH_SAFE_POINT_H
#define LINUX_ATTACH_SAFE_POINT_H

#include "src/linux/attach/address_space.h"
#include "src/linux/attach/traced_thread.h"

struct safe_point_judge {
  const struct address_space *space;
  struct Dwfl *unwinder; // NULL if it could not be set up, and then no point is safe
  uint64_t finish;       // where the library finishes a call that an earlier stop interrupted
  bool must_be_asleep; // the allocator is in the executable, where its frames cannot be told apart
};

void safe_point_begin(struct safe_point_judge *judge, const struct address_space *space);
void safe_point_end(struct safe_point_judge *judge);

bool safe_point_is_reached(const struct safe_point_judge *judge,
                           const struct traced_thread *thread);

#endif
