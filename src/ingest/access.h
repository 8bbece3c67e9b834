// Who may connect to the collector.
#ifndef INGEST_ACCESS_H
#define INGEST_ACCESS_H

#include "include/heapprof_wire.h"
#include "src/base/memory.h"
#include "src/linux/credentials.h"

// All zeros admits the collector's own user and root.
struct access_policy {
  ARRAY(uid_t) users;
  ARRAY(gid_t) groups;
  // If set, admits a host of any user that knows it, as the descendants of `run` do.
  char token[WIRE_TOKEN_SIZE + 1];
};

// Each takes names or numbers, separated by commas, and says what is wrong if it fails.
bool access_allow_users(struct access_policy *policy, const char *list);
bool access_allow_groups(struct access_policy *policy, const char *list);

// Says why if it fails.
bool access_make_token(struct access_policy *policy);

// Whether anyone but the collector's own user and root can get in.
bool access_is_shared(const struct access_policy *policy);

bool access_admits(const struct access_policy *policy, const struct credentials *credentials);
bool access_knows_token(const struct access_policy *policy, const struct wire_hello *hello);

#endif
