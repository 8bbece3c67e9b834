#include "src/common/quantity.h"

typedef unsigned __int128 wide;

struct unit {
  const char *names; // separated by spaces
  uint64_t scale;
};

static const struct unit size_units[] = {
    {"b byte bytes", 1},
    {"k kb ki kib", UINT64_C(1) << 10},
    {"m mb mi mib", UINT64_C(1) << 20},
    {"g gb gi gib", UINT64_C(1) << 30},
    {"t tb ti tib", UINT64_C(1) << 40},
    {NULL, 0},
};

static const struct unit duration_units[] = {
    {"ns", 1},
    {"us", 1000},
    {"ms msec", MILLISECOND},
    {"s sec secs second seconds", SECOND},
    {"m min mins minute minutes", 60 * SECOND},
    {"h hr hrs hour hours", 3600 * SECOND},
    {"d day days", 86400 * SECOND},
    {"w week weeks", 604800 * SECOND},
    {NULL, 0},
};

// <ctype.h> depends on a locale, which may not be set up yet when the library starts.
static int lower(char c) {
  return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

static bool is_letter(char c) {
  return lower(c) >= 'a' && lower(c) <= 'z';
}

static const char *skip_blanks(const char *text) {
  for (;;) {
    if (*text == ' ' || (*text >= '\t' && *text <= '\r'))
      text++;
    else if (text[0] == '\xc2' && text[1] == '\xa0') // no-break space
      text += 2;
    else if (text[0] == '\xef' && text[1] == '\xbb' && text[2] == '\xbf') // byte-order mark
      text += 3;
    else
      return text;
  }
}

// Steps over the word at `*text` if it is one of `names`.
static bool take_word(const char **text, const char *names) {
  while (*names != '\0') {
    const char *word = *text;
    while (is_letter(*names) && lower(*word) == *names)
      word++, names++;
    if (!is_letter(*names) && !is_letter(*word)) {
      *text = word;
      return true;
    }
    while (*names != '\0' && *names++ != ' ')
      continue;
  }
  return false;
}

// Reads a decimal number and its unit. A `bare_scale` of 0 makes the unit compulsory.
static bool take_term(const char **text, const struct unit *units, uint64_t bare_scale, wide *sum) {
  const char *at = *text;
  wide whole = 0, fraction = 0, denominator = 1;
  for (; is_digit(*at); at++)
    if ((whole = whole * 10 + (unsigned)(*at - '0')) > UINT64_MAX)
      return false;
  if (*at == '.' && is_digit(at[1])) {
    for (at++; is_digit(*at); at++) {
      if (denominator < UINT64_MAX / 10) {
        fraction = fraction * 10 + (unsigned)(*at - '0');
        denominator *= 10;
      }
    }
  }
  if (at == *text)
    return false;

  at = skip_blanks(at);
  while (units->names != NULL && !take_word(&at, units->names))
    units++;
  uint64_t scale = units->names != NULL ? units->scale : bare_scale;
  if (scale == 0 || (scale == 1 && fraction != 0))
    return false;
  *sum += whole * scale + fraction * scale / denominator;
  *text = skip_blanks(at);
  return *sum <= UINT64_MAX;
}

bool parse_count(const char *text, uint64_t *count) {
  text = skip_blanks(text);
  unsigned base = text[0] == '0' && lower(text[1]) == 'x' ? 16 : 10;
  const char *first = base == 16 ? text + 2 : text;
  wide value = 0;
  for (text = first; is_digit(*text) || is_letter(*text); text++) {
    unsigned digit = (unsigned)(is_digit(*text) ? *text - '0' : lower(*text) - 'a' + 10);
    if (digit >= base || (value = value * base + digit) > UINT64_MAX)
      return false;
  }
  if (text == first || *skip_blanks(text) != '\0')
    return false;
  *count = (uint64_t)value;
  return true;
}

bool parse_size(const char *text, uint64_t *bytes) {
  wide sum = 0;
  text = skip_blanks(text);
  if (!take_term(&text, size_units, 1, &sum) || *text != '\0')
    return false;
  *bytes = (uint64_t)sum;
  return true;
}

bool parse_duration(const char *text, uint64_t *nanoseconds) {
  wide sum = 0;
  const char *start = skip_blanks(text);
  text = start;
  if (!take_term(&text, duration_units, SECOND, &sum))
    return false;
  if (*text != '\0') { // several terms, each of which needs its unit
    for (sum = 0, text = start; *text != '\0';)
      if (!take_term(&text, duration_units, 0, &sum))
        return false;
  }
  *nanoseconds = (uint64_t)sum;
  return true;
}

bool parse_choice(const char *text, const char *const *choices, unsigned *index) {
  for (unsigned i = 0; choices[i] != NULL; i++) {
    const char *at = skip_blanks(text);
    if (take_word(&at, choices[i]) && *skip_blanks(at) == '\0') {
      *index = i;
      return true;
    }
  }
  return false;
}
