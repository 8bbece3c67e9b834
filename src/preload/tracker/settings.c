#include "src/preload/tracker/settings.h"

#include <sys/socket.h>
#include <unistd.h>

#include "src/common/quantity.h"
#include "src/common/setting_values.h"
#include "src/preload/os/startup.h"
#include "src/preload/os/sys.h"

enum { LONGEST_VALUE_SHOWN = 60 };

static const char *given_list; // NULL for the environment

static const char *variable(const char *name) {
  if (given_list == NULL)
    return startup_variable(name);
  size_t length = strlen(name);
  const char *value = NULL;
  for (const char *entry = given_list; *entry != '\0'; entry += strlen(entry) + 1)
    if (strncmp(entry, name, length) == 0 && entry[length] == '=')
      value = entry + length + 1;
  return value;
}

static size_t append(char *line, size_t length, const char *text, size_t most) {
  for (; *text != '\0' && most > 0; text++, most--)
    line[length++] = *text >= ' ' && *text <= '~' ? *text : '?';
  return length;
}

static void warn(const char *name, const char *remark) {
  char line[256];
  size_t length = append(line, 0, "heapprof: ", SIZE_MAX);
  length = append(line, length, name, SIZE_MAX);
  line[length++] = '=';
  length = append(line, length, variable(name), LONGEST_VALUE_SHOWN);
  line[length++] = ' ';
  length = append(line, length, remark, sizeof line - length - 1);
  line[length++] = '\n';
  SYS(write, STDERR_FILENO, line, length);
}

static unsigned read_choice(const char *name, const char *const *choices, const char *remark) {
  const char *text = variable(name);
  unsigned index = 0;
  if (text != NULL && !parse_choice(text, choices, &index))
    warn(name, remark);
  return index;
}

static uint64_t read_interval(void) {
  const char *text = variable("HEAPPROF_INTERVAL");
  uint64_t interval = DEFAULT_INTERVAL;
  if (text == NULL ||
      (parse_size(text, &interval) && interval > 0 && interval <= WIRE_MAX_INTERVAL))
    return interval;
  warn("HEAPPROF_INTERVAL", "is not a size from 1 to 1T; using 512K.");
  return DEFAULT_INTERVAL;
}

static void read_socket(struct sockaddr_un *address) {
  const char *text = variable("HEAPPROF_SOCKET");
  size_t length = text == NULL ? 0 : strlen(text), start = 0;
  while (length > 0 && (text[length - 1] == '\r' || text[length - 1] == '\n'))
    length--;
  if (length >= sizeof address->sun_path)
    warn("HEAPPROF_SOCKET", "is longer than the 107 bytes that a socket allows; not profiling.");
  if (length == 0 || length >= sizeof address->sun_path)
    return;
  // The host may change directory before it connects again.
  if (text[0] != '/') {
    long size = SYS(getcwd, address->sun_path, sizeof address->sun_path - length - 1);
    if (size > 0)
      address->sun_path[(start = (size_t)size) - 1] = '/';
  }
  address->sun_family = AF_UNIX;
  memcpy(address->sun_path + start, text, length);
}

void settings_read(struct settings *settings) {
  *settings = (struct settings){.interval = read_interval()};
  read_socket(&settings->socket);
  settings->bitset =
      read_choice("HEAPPROF_BITSET", BITSET_CHOICES, "is not hashed or exact; using hashed.");
  settings->unwind = read_choice("HEAPPROF_UNWIND", UNWIND_CHOICES,
                                 "is not hybrid, fp or libunwind; using hybrid.");
  settings->confined =
      read_choice("HEAPPROF_TRANSPORT", TRANSPORT_CHOICES, "is not socket or shm; using socket.");
  settings->mappings =
      read_choice("HEAPPROF_MAPPINGS", MAPPINGS_CHOICES, "is not on or off; using on.") == 0;
  settings->python =
      read_choice("HEAPPROF_PYTHON", PYTHON_CHOICES, "is not on or off; using on.") == 0;

  const char *seed = variable("HEAPPROF_SEED");
  settings->has_seed = seed != NULL && parse_count(seed, &settings->seed);
  if (seed != NULL && !settings->has_seed)
    warn("HEAPPROF_SEED", "is not a whole number; using a random seed.");

  const char *token = variable("HEAPPROF_TOKEN");
  if (token != NULL)
    memcpy(settings->token, token, strnlen(token, sizeof settings->token));
}

void settings_read_list(struct settings *settings, const char *list) {
  given_list = list;
  settings_read(settings);
  given_list = NULL;
}
