#include "src/model/pprof_drop.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "src/base/text.h"

// The patterns come from the file, and one could be written to backtrack for ever, or with so many
// groups that each step takes a lot of memory.
enum { MATCH_STEPS = 10000, MATCH_KIBIBYTES = 4096 };

// pprof's patterns are RE2's, which PCRE2 reads and regcomp does not.
struct drop_rule {
  pcre2_code *drop, *keep;
  pcre2_match_data *match;
  pcre2_match_context *limits;
};

static pcre2_code *compile(const char *field, const char *pattern, char **problem) {
  int error;
  size_t offset;
  pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                                   PCRE2_ANCHORED | PCRE2_ENDANCHORED, &error, &offset, NULL);
  if (code == NULL) {
    PCRE2_UCHAR message[128];
    pcre2_get_error_message(error, message, sizeof message);
    *problem = must_format("its %s is no regular expression: %s", field, message);
  }
  return code;
}

struct drop_rule *drop_rule_new(const char *drop, const char *keep, char **problem) {
  struct drop_rule *rule = NEW(struct drop_rule);
  if ((rule->drop = compile("drop_frames", drop, problem)) == NULL ||
      (rule->keep = compile("keep_frames", keep, problem)) == NULL) {
    drop_rule_free(rule);
    return NULL;
  }
  rule->match = pcre2_match_data_create(1, NULL);
  if ((rule->limits = pcre2_match_context_create(NULL)) != NULL) {
    pcre2_set_match_limit(rule->limits, MATCH_STEPS);
    pcre2_set_heap_limit(rule->limits, MATCH_KIBIBYTES);
  }
  return rule;
}

void drop_rule_free(struct drop_rule *rule) {
  if (rule == NULL)
    return;
  pcre2_code_free(rule->drop);
  pcre2_code_free(rule->keep);
  pcre2_match_data_free(rule->match);
  pcre2_match_context_free(rule->limits);
  free(rule);
}

static size_t length_without_parameters(const char *function) {
  const char *open = function;
  while (*(open = strchrnul(open, '(')) != '\0' &&
         (starts_with(open, "(anonymous namespace)") ||
          (open - function >= 8 && starts_with(open - 8, "operator()"))))
    open++;
  return (size_t)(open - function);
}

static bool matches(struct drop_rule *rule, const pcre2_code *code, const char *function) {
  return pcre2_match(code, (PCRE2_SPTR)function, length_without_parameters(function), 0,
                     PCRE2_NOTEMPTY, rule->match, rule->limits) >= 0;
}

uint32_t drop_rule_lines_kept(struct drop_rule *rule, const struct frame *frame) {
  uint32_t kept = 0;
  for (; kept < frame->line_count; kept++) {
    const char *function = frame->lines[frame->line_count - 1 - kept].function;
    if (matches(rule, rule->drop, function) && !matches(rule, rule->keep, function))
      break;
  }
  return kept;
}
