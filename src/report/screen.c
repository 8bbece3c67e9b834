#include "src/report/screen.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#include "src/analysis/chart.h"
#include "src/analysis/names.h"
#include "src/base/clock.h"
#include "src/report/answer.h"

enum order { BY_LIVE, BY_GROWTH, BY_PEAK, BY_ALLOCATED, BY_NAME, ORDER_COUNT };

static const char order_keys[] = "lgpan";
// A longer name loses its outer namespaces, so that its function and line stay on the screen.
enum { LONGEST_NAME = 48 };

static const char *const order_names[] = {"live", "growth", "peak", "allocated", "name"};

enum { TREND_WIDTH = 12, ALARM = 1, WIDE_SCREEN = 110 };

struct screen {
  SCREEN *terminal;
  bool has_unicode, paused;
  struct analysis_options options;
  struct recording *recording;
  struct analysis *analysis; // its sites are kept in the order shown
  enum order order;
  char *selected_key; // NULL keeps the first row selected, whichever site that is
  size_t selected, first_shown;
  int table_top;
  char *notice;
};

struct screen *screen_open(const struct analysis_options *options) {
  setlocale(LC_CTYPE, "");
  SCREEN *terminal = newterm(NULL, stdout, stdin);
  if (terminal == NULL)
    return NULL;
  if (tigetstr("cup") == NULL) {
    endwin();
    delscreen(terminal);
    return NULL;
  }
  cbreak();
  noecho();
  keypad(stdscr, TRUE);
  curs_set(0);
  const char *refusal = getenv("NO_COLOR");
  if ((refusal == NULL || *refusal == '\0') && start_color() == OK && use_default_colors() == OK)
    init_pair(ALARM, COLOR_RED, -1);
  struct screen *screen = NEW(struct screen);
  screen->terminal = terminal;
  screen->has_unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
  screen->options = *options;
  screen->options.is_live = true;
  return screen;
}

void screen_close(struct screen *screen) {
  endwin();
  delscreen(screen->terminal);
  analysis_free(screen->analysis);
  recording_free(screen->recording);
  free(screen->selected_key);
  free(screen->notice);
  free(screen);
}

static double rank_of(const struct call_site *site, enum order order) {
  if (order == BY_GROWTH)
    return site->judgement.verdict == GROWING ? site->judgement.rate.bytes_per_second : 0;
  return (double)site->bytes[order == BY_PEAK        ? AT_PEAK
                             : order == BY_ALLOCATED ? ALLOCATED
                                                     : LIVE]
      .bytes;
}

static int compare_sites(const void *left, const void *right, void *context) {
  const struct call_site *a = *(struct call_site *const *)left,
                         *b = *(struct call_site *const *)right;
  const enum order orders[] = {*(enum order *)context, BY_LIVE, BY_ALLOCATED};
  for (size_t i = 0; i < COUNT_OF(orders) && orders[i] != BY_NAME; i++)
    if (rank_of(a, orders[i]) != rank_of(b, orders[i]))
      return rank_of(a, orders[i]) < rank_of(b, orders[i]) ? 1 : -1;
  int by_name = strcmp(a->name, b->name);
  return by_name != 0 ? by_name : strcmp(a->key, b->key);
}

static void sort(struct screen *screen) {
  struct call_site **sites = screen->analysis->sites.items;
  size_t count = screen->analysis->sites.count;
  if (count > 0)
    qsort_r(sites, count, sizeof *sites, compare_sites, &screen->order);
  screen->selected = 0;
  for (size_t i = 0; i < count && screen->selected_key != NULL; i++)
    if (call_site_has_key(sites[i], screen->selected_key))
      screen->selected = i;
}

static void analyse(struct screen *screen) {
  analysis_free(screen->analysis);
  screen->analysis = analysis_new(screen->recording, &screen->options);
  sort(screen);
}

void screen_show(struct screen *screen, struct recording *recording) {
  struct recording *previous = screen->recording;
  screen->recording = recording;
  analyse(screen);
  recording_free(previous);
}

void screen_set_notice(struct screen *screen, const char *text) {
  free(screen->notice);
  char *line = text == NULL ? NULL : must_format("%.*s", (int)strcspn(text, "\n"), text);
  screen->notice = line == NULL ? NULL : text_clean(line);
  free(line);
}

// One line, cut at the edge of the screen and padded up to it. The text is UTF-8.
PRINTF_LIKE(4)
static void put(const struct screen *screen, int row, attr_t style, const char *format, ...) {
  char text[2048];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  if (row < 0 || move(row, 0) == ERR)
    return;
  attrset(style);
  int column = 0;
  for (const char *at = text; *at != '\0';) {
    int length = 1;
    while ((at[length] & 0xc0) == 0x80)
      length++;
    wchar_t character;
    int width = screen->has_unicode && mbtowc(&character, at, length) > 0 ? wcwidth(character) : -1;
    if ((column += width < 0 ? 1 : width) > COLS)
      break;
    if (width >= 0 || (unsigned char)*at < 0x80)
      addnstr(at, length);
    else
      addch(strncmp(at, "±", length) == 0 ? '~' : '?');
    at += length;
  }
  for (; column < COLS; column++)
    addch(' ');
}

static void draw_trend(const struct screen *screen, const struct axis *axis,
                       const struct call_site *site, char *out) {
  static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  static const char *const marks[] = {" ", "_", ".", "-", "~", "=", "+", "*", "#"};
  double bytes[MAX_POINTS] = {0}, parts[TREND_WIDTH] = {0}, highest = 1;
  int ticks = axis->last;
  chart_add_site(screen->recording, axis, site, bytes);
  for (int part = 0; part < TREND_WIDTH; part++) {
    for (int tick = part * ticks / TREND_WIDTH; tick * TREND_WIDTH < (part + 1) * ticks; tick++)
      parts[part] = fmax(parts[part], bytes[tick + 1]);
    highest = fmax(highest, parts[part]);
  }
  for (int part = 0; part < TREND_WIDTH; part++)
    out = stpcpy(out, (screen->has_unicode ? bars : marks)[(int)ceil(8 * parts[part] / highest)]);
}

// Returns the row after the last. A third of the screen goes to the findings at most.
static int draw_answer(const struct screen *screen, int row) {
  char *text;
  size_t size;
  FILE *out = must_open_text(&text, &size);
  if (screen->analysis->findings.answer == ANSWER_GROWING)
    print_answer(out, screen->analysis, "", "  ");
  else
    fprintf(out, "%s\n", answer_headline(screen->analysis).text);
  must_close_text(out);
  // Where not all lines fit, those that name the findings come before their details.
  int room = (int)fmax(LINES / 3.0, 2), titles = (int)screen->analysis->findings.list.count;
  for (char *rest = text, *line; room > 0 && *(line = strsep(&rest, "\n")) != '\0';) {
    bool is_detail = strspn(line, " ") > 2;
    titles -= !is_detail && *line == ' ';
    if (is_detail && room <= titles)
      continue;
    bool alarms = !is_detail && screen->analysis->findings.answer == ANSWER_GROWING;
    put(screen, row++, alarms ? COLOR_PAIR(ALARM) | A_BOLD : A_NORMAL, "%s", line);
    room--;
  }
  free(text);
  return row;
}

static void draw_heading(struct screen *screen) {
  const struct analysis *analysis = screen->analysis;
  size_t running = 0;
  int64_t rss = 0;
  ARRAY_EACH(process, screen->recording->processes) {
    running += process_is_running(process);
    rss += process_is_running(process) ? rss_total(&process->rss) : 0;
  }
  put(screen, 0, A_BOLD, "heapprof top  %s  %zu running%s  %s",
      format_duration(screen->recording->duration).text, running,
      screen->paused ? "  [paused]" : "", analysis->main != NULL ? analysis->main->command : "");
  put(screen, 1, A_NORMAL, "live %s   peak %s   RSS %s",
      phrase_estimate(analysis->total[LIVE]).text, format_size(analysis->total[AT_PEAK].bytes).text,
      format_size(rss).text);
  int row = 2;
  if (screen->notice != NULL)
    put(screen, row++, COLOR_PAIR(ALARM) | A_BOLD, "No longer updating: %s", screen->notice);
  row = draw_answer(screen, row);
  sentence_list warnings = warnings_of(analysis);
  if (warnings.count > 0)
    put(screen, row, A_BOLD, COMMENT_WARNING "%s", warnings.items[0]);
  sentences_free(&warnings);
  screen->table_top = row + 1;
}

// A narrow screen shows the peak or the allocated column only while the table is sorted by it.
static void draw_row(const struct screen *screen, int row, attr_t style, const char *const *cells) {
  char extra[64] = "";
  if (COLS >= WIDE_SCREEN)
    snprintf(extra, sizeof extra, "%11s%11s", cells[3], cells[4]);
  else if (screen->order == BY_PEAK || screen->order == BY_ALLOCATED)
    snprintf(extra, sizeof extra, "%11s", cells[screen->order == BY_PEAK ? 3 : 4]);
  put(screen, row, style, "%-9s%11s%11s%s  %-*s  %s  %s", cells[0], cells[1], cells[2], extra,
      TREND_WIDTH, cells[5], cells[6], cells[7]);
}

static void draw_table(struct screen *screen, size_t rows) {
  const struct analysis *analysis = screen->analysis;
  struct axis axis = chart_axis(analysis);
  draw_row(screen, screen->table_top, A_BOLD | A_UNDERLINE,
           (const char *[]){"VERDICT", "LIVE", "95% ERROR", "AT PEAK", "ALLOCATED", "TREND",
                            grouping_titles[screen->options.by], ""});
  screen->first_shown = min_u64(screen->first_shown, screen->selected);
  if (screen->selected >= screen->first_shown + rows)
    screen->first_shown = screen->selected + 1 - rows;
  for (size_t row = 0; row < rows && screen->first_shown + row < analysis->sites.count; row++) {
    const struct call_site *site = analysis->sites.items[screen->first_shown + row];
    char *place = call_site_place(analysis, site), trend[TREND_WIDTH * sizeof "█"];
    draw_trend(screen, &axis, site, trend);
    attr_t style = (screen->first_shown + row == screen->selected ? A_REVERSE : A_NORMAL) |
                   (site->judgement.verdict == GROWING ? COLOR_PAIR(ALARM) : A_NORMAL);
    draw_row(screen, screen->table_top + 1 + (int)row, style,
             (const char *[]){verdict_names[site->judgement.verdict],
                              format_size(site->bytes[LIVE].bytes).text,
                              format_size(estimate_error(site->bytes[LIVE])).text,
                              format_size(site->bytes[AT_PEAK].bytes).text,
                              format_size(site->bytes[ALLOCATED].bytes).text, trend,
                              name_tail(site->name, LONGEST_NAME), place});
    free(place);
  }
}

static void draw_stack(const struct screen *screen, const struct call_site *site, int row) {
  const struct judgement *judgement = &site->judgement;
  struct phrase note =
      judgement->verdict == UNKNOWN
          ? phrase_next_step(screen->analysis, judgement->doubt, judgement->samples)
      : judgement->verdict == GROWING ? phrase_rate(judgement->rate)
                                      : PHRASE("%s", verdict_names[judgement->verdict]);
  put(screen, row++, A_BOLD | A_UNDERLINE, "Stack of %s: %s", site->name, note.text);
  struct path path = {0};
  frames_path(screen->analysis->frames, site->example->stack, KEEP_RECURSION, &path);
  // Of the allocator's wrappers, show only the one that the site calls.
  for (size_t i = path.site - (path.site > 0); row < LINES - 1 && i < path.calls.count; i++) {
    char *place = call_place(path.calls.items[i]);
    put(screen, row++, i < path.site ? A_DIM : A_NORMAL, "  %s  %s",
        name_tail(path.calls.items[i]->function->label, LONGEST_NAME), place);
    free(place);
  }
  free(path.calls.items);
}

static int table_rows(const struct screen *screen) {
  return (int)fmax((LINES - screen->table_top - 3) * 0.6, 1);
}

static void draw(struct screen *screen) {
  erase();
  draw_heading(screen);
  draw_table(screen, (size_t)table_rows(screen));
  if (screen->selected < screen->analysis->sites.count)
    draw_stack(screen, screen->analysis->sites.items[screen->selected],
               screen->table_top + table_rows(screen) + 2);
  put(screen, LINES - 1, A_REVERSE, "q quit  arrows select  s sort (%s)  b group (%s)  space pause",
      order_names[screen->order], grouping_names[screen->options.by]);
  refresh();
}

static void move_selection(struct screen *screen, double rows) {
  size_t count = screen->analysis->sites.count;
  if (count == 0)
    return;
  screen->selected = (size_t)fmin(fmax((double)screen->selected + rows, 0), (double)count - 1);
  free(screen->selected_key);
  screen->selected_key = must_copy_text(screen->analysis->sites.items[screen->selected]->key);
}

static void press(struct screen *screen, int key) {
  const char *order = key > 0 && key < 128 ? strchr(order_keys, key) : NULL;
  if (key == KEY_UP || key == 'k' || key == KEY_DOWN || key == 'j') {
    move_selection(screen, key == KEY_UP || key == 'k' ? -1 : 1);
  } else if (key == KEY_PPAGE || key == KEY_NPAGE) {
    move_selection(screen, key == KEY_PPAGE ? -table_rows(screen) : table_rows(screen));
  } else if (key == KEY_HOME || key == KEY_END) {
    move_selection(screen, key == KEY_HOME ? -INFINITY : INFINITY);
  } else if (key == 's' || order != NULL) {
    screen->order = order != NULL ? order - order_keys : (screen->order + 1) % ORDER_COUNT;
    free(screen->selected_key);
    screen->selected_key = NULL;
    sort(screen);
  } else if (key == 'b') {
    screen->options.by = screen->options.by == BY_PROCESS ? BY_SITE : screen->options.by + 1;
    analyse(screen);
  } else if (key == ' ') {
    screen->paused = !screen->paused;
  }
}

bool screen_interact(struct screen *screen, uint64_t duration) {
  uint64_t deadline = clock_now() + duration;
  for (uint64_t now; (now = clock_now()) < deadline || screen->paused;) {
    draw(screen);
    timeout(screen->paused ? 1000 : (int)min_u64((deadline - now) / MILLISECOND + 1, 1000));
    int key = getch();
    struct pollfd input = {.fd = STDIN_FILENO};
    if (key == 'q' || key == 'Q' ||
        (poll(&input, 1, 0) > 0 && (input.revents & (POLLHUP | POLLERR))))
      return false;
    press(screen, key);
  }
  return true;
}
