#include "src/ingest/access.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "src/base/text.h"
#include "src/common/quantity.h"

static bool allow_one(struct access_policy *policy, const char *name, bool is_group) {
  const struct passwd *user = is_group ? NULL : getpwnam(name);
  const struct group *group = is_group ? getgrnam(name) : NULL;
  uint64_t id = user != NULL ? user->pw_uid : group != NULL ? group->gr_gid : UINT32_MAX;
  if (id == UINT32_MAX && (!parse_count(name, &id) || id >= UINT32_MAX)) {
    say("there is no %s \"%s\".\nGive a name that `getent %s` lists, or a number.",
        is_group ? "group" : "user", name, is_group ? "group" : "passwd");
    return false;
  }
  if (is_group)
    ARRAY_ADD(policy->groups, (gid_t)id);
  else
    ARRAY_ADD(policy->users, (uid_t)id);
  return true;
}

static bool allow_each(struct access_policy *policy, const char *list, bool is_group) {
  char *copy = must_copy_text(list);
  bool good = true;
  for (char *rest = copy; good && rest != NULL;) {
    const char *name = strsep(&rest, ",");
    good = allow_one(policy, name + strspn(name, " "), is_group);
  }
  free(copy);
  return good;
}

bool access_allow_users(struct access_policy *policy, const char *list) {
  return allow_each(policy, list, false);
}

bool access_allow_groups(struct access_policy *policy, const char *list) {
  return allow_each(policy, list, true);
}

bool access_make_token(struct access_policy *policy) {
  uint64_t random[2];
  if (getrandom(random, sizeof random, 0) != sizeof random) {
    say("cannot get random bytes: %s.\nAllow the getrandom system call.", strerror(errno));
    return false;
  }
  snprintf(policy->token, sizeof policy->token, "%016lx%016lx", random[0], random[1]);
  return true;
}

bool access_is_shared(const struct access_policy *policy) {
  return policy->users.count > 0 || policy->groups.count > 0 || policy->token[0] != '\0';
}

bool access_admits(const struct access_policy *policy, const struct credentials *credentials) {
  bool admitted = reader_is_trusted(credentials);
  ARRAY_EACH(user, policy->users)
    admitted |= *user == credentials->uid;
  ARRAY_EACH(group, policy->groups) {
    admitted |= *group == credentials->gid;
    for (size_t i = 0; i < credentials->group_count; i++)
      admitted |= *group == credentials->groups[i];
  }
  return admitted;
}

bool access_knows_token(const struct access_policy *policy, const struct wire_hello *hello) {
  unsigned difference = policy->token[0] == '\0';
  for (size_t i = 0; i < WIRE_TOKEN_SIZE; i++) // takes the same time for every guess
    difference |= (unsigned char)(policy->token[i] ^ hello->token[i]);
  return difference == 0;
}
