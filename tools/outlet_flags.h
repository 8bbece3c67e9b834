// The options of `run` and `collect` for serving, pushing and keeping profiles.
#ifndef TOOLS_OUTLET_FLAGS_H
#define TOOLS_OUTLET_FLAGS_H

#include "tools/collector_outputs.h"

enum {
  FLAG_HTTP = 512, // clear of every subcommand's own
  FLAG_HTTP_TOKEN_FILE,
  FLAG_HTTP_NO_TOKEN,
  FLAG_PUSH,
  FLAG_PUSH_EVERY,
  FLAG_PUSH_NAME,
  FLAG_PUSH_LABEL,
  FLAG_PUSH_CREDENTIALS,
  FLAG_PUSH_CA,
  FLAG_EVERY,
  FLAG_KEEP,
  FLAG_DUMP_AT,
};

// clang-format off
#define OUTLET_OPTIONS                                                                             \
  {"http", required_argument, NULL, FLAG_HTTP},                                                    \
  {"http-token-file", required_argument, NULL, FLAG_HTTP_TOKEN_FILE},                              \
  {"http-no-token", no_argument, NULL, FLAG_HTTP_NO_TOKEN},                                        \
  {"push", required_argument, NULL, FLAG_PUSH},                                                    \
  {"push-every", required_argument, NULL, FLAG_PUSH_EVERY},                                        \
  {"push-name", required_argument, NULL, FLAG_PUSH_NAME},                                          \
  {"push-label", required_argument, NULL, FLAG_PUSH_LABEL},                                        \
  {"push-credentials", required_argument, NULL, FLAG_PUSH_CREDENTIALS},                            \
  {"push-ca", required_argument, NULL, FLAG_PUSH_CA},                                              \
  {"every", required_argument, NULL, FLAG_EVERY},                                                  \
  {"keep", required_argument, NULL, FLAG_KEEP},                                                    \
  {"dump-at", required_argument, NULL, FLAG_DUMP_AT}
// clang-format on

#define OUTLET_HELP                                                                                \
  "\nSnapshots, in DIR/snapshots:\n"                                                               \
  "      --every DURATION       write one this often\n"                                            \
  "      --dump-at SIZE|N%      write one when the live heap reaches SIZE, or a process's\n"       \
  "                             cgroup reaches N% of its memory limit; one of each may be given\n" \
  "      --keep SIZE            delete the oldest beyond this total (default: keep all)\n"         \
  "\nServing pprof, Prometheus metrics and the live report:\n"                                     \
  "      --http [HOST:]PORT     where; a bare port is on loopback\n"                               \
  "      --http-token-file FILE\n"                                                                 \
  "                             ask clients for the token in FILE\n"                               \
  "      --http-no-token        serve beyond loopback without a token\n"                           \
  "\nPushing to Pyroscope:\n"                                                                      \
  "      --push URL             the server, as in http://localhost:4040\n"                         \
  "      --push-every DURATION  how often (15s)\n"                                                 \
  "      --push-name NAME       the service name (default: the command's, or heapprof)\n"          \
  "      --push-label KEY=VALUE\n"                                                                 \
  "                             add a label; may be repeated\n"                                    \
  "      --push-credentials FILE\n"                                                                \
  "                             read HEAPPROF_PUSH_TOKEN, _USER, _PASSWORD and _TENANT from\n"     \
  "                             FILE before the environment\n"                                     \
  "      --push-ca FILE         trust the certificates in FILE\n"

// What is only needed to check the options against each other.
struct outlet_flags {
  bool without_token;
  bool has_push_detail;
};

// Each exits if something is wrong.
void outlet_flags_take(struct outlet_flags *flags, struct output_options *options, int option,
                       const char *value);

// Call once all are taken, and before any fork. `program` names the service by default.
void outlet_flags_complete(const struct outlet_flags *flags, struct output_options *options,
                           const char *program);

void output_options_free(struct output_options *options);

#endif
