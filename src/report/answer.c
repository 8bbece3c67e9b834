#include "src/report/answer.h"

#include "src/report/advice.h"

const char *const answer_names[] = {"unknown", "bounded", "growing"};
const char *const finding_kind_names[FINDING_KIND_COUNT] = {"heap", "mapping", "thread_stacks",
                                                            "allocator"};

static struct phrase phrase_process(const struct finding *finding) {
  const struct recorded_process *process = finding->process;
  if (finding->process_count > 1)
    return PHRASE("%zu processes of %.64s", finding->process_count, process->name);
  return PHRASE("%.64s (pid %d)", process->name, process->pid);
}

static bool share_a_process(const struct findings *findings) {
  ARRAY_EACH(finding, findings->list)
    if (finding->process->name != findings->list.items->process->name ||
        finding->process_count != findings->list.items->process_count ||
        (finding->process_count == 1 && finding->process != findings->list.items->process))
      return false;
  return true;
}

static struct phrase headline_of_growth(const struct analysis *analysis) {
  const struct findings *findings = &analysis->findings;
  size_t count = findings->list.count;
  bool stopped = true, are_past = analysis->options.is_live, are_paths = true;
  ARRAY_EACH(finding, findings->list) {
    stopped &= finding->went_idle;
    are_past &= !process_is_running(finding->process);
    are_paths &= finding->blamed != NULL && finding->kind != FINDING_ALLOCATOR;
  }
  if (count == 1 && findings->list.items->is_stranded)
    return PHRASE("RSS stays high after the heap has shrunk, in %.128s.",
                  phrase_process(findings->list.items).text);
  const char *verb = are_past                 ? "grew"
                     : stopped                ? "grew under load"
                     : count > 1 && are_paths ? "keep growing"
                                              : "keeps growing";
  struct phrase what = are_paths ? PHRASE("%zu call path%s %s", count, count > 1 ? "s" : "", verb)
                       : count == 1 ? PHRASE("Memory %s", verb)
                                    : PHRASE("Memory %s in %zu ways", verb, count);
  if (!share_a_process(findings))
    return PHRASE("%.64s.", what.text);
  return PHRASE("%.64s, in %.128s%s.", what.text, phrase_process(findings->list.items).text,
                are_past ? ", now ended" : "");
}

static struct phrase headline_of_doubt(const struct findings *findings) {
  const struct finding *suspect = &findings->suspect;
  switch (findings->doubt) {
  case DOUBT_NO_TIMELINE:
    return PHRASE("One profile cannot show what is growing.");
  case DOUBT_INCOMPLETE:
    return PHRASE("Cannot tell whether memory grows: some of it was not recorded.");
  case DOUBT_TOO_SHORT:
    return PHRASE("Cannot tell whether memory grows: no process was watched for long enough.");
  default:
    return PHRASE("Cannot tell whether memory grows: %.64s rose by %s in %.96s.",
                  suspect->blamed != NULL            ? suspect->blamed->function->name
                  : suspect->runtime != RUNTIME_NONE ? finding_subject(suspect)
                                                     : "RSS",
                  format_size(suspect->grown.bytes).text, phrase_process(suspect).text);
  }
}

struct phrase answer_headline(const struct analysis *analysis) {
  const struct findings *findings = &analysis->findings;
  if (analysis->is_difference)
    return PHRASE("This profile is a difference of two, not a live heap.");
  if (analysis->recording->is_of_mappings)
    return PHRASE("This profile holds resident mappings and thread stacks, not the heap.");
  if (findings->answer == ANSWER_BOUNDED)
    return PHRASE("No growth was found.");
  return findings->answer == ANSWER_GROWING ? headline_of_growth(analysis)
                                            : headline_of_doubt(findings);
}

struct phrase answer_caveat(const struct analysis *analysis) {
  const struct findings *findings = &analysis->findings;
  if (findings->answer == ANSWER_GROWING || analysis->is_difference)
    return PHRASE("%s", "");
  if (findings->answer == ANSWER_BOUNDED && findings->handover.blamed != NULL)
    return PHRASE("%.100s gained %s, but as much was given up elsewhere. If it is a leak, a "
                  "longer run will show that.",
                  findings->handover.blamed->function->name,
                  format_size(findings->handover.grown.bytes).text);
  if (findings->answer == ANSWER_BOUNDED)
    return PHRASE(
        "A leak under %.64s could have gone unseen; a longer run or a smaller -i lowers that.",
        phrase_rate((struct rate){findings->least_seen, 0}).text + 1);
  double samples =
      (double)findings->suspect.grown.bytes / fmax((double)analysis->recording->interval, 1);
  struct phrase step = phrase_next_step(analysis, findings->doubt, samples);
  return PHRASE("%c%.250s.", step.text[0] - 'a' + 'A', step.text + 1);
}

// Wrappers, the runtime's own frames and further rounds of a recursion say nothing new.
static bool is_worth_showing(const struct finding *finding, size_t index) {
  const struct call *const *calls = finding->path.calls.items, *call = calls[index];
  if (call->function->role > ROLE_UNNAMED || call->frame->kind == FRAME_LEFT_OUT ||
      (!call->function->is_own &&
       (finding->blamed->function->is_own || call->function->role == ROLE_UNNAMED)))
    return false;
  for (size_t inner = finding->path.blamed; inner < index; inner++)
    if (calls[inner]->function == call->function)
      return false;
  return true;
}

size_t finding_callers(const struct finding *finding, const struct call *callers[MOST_CALLERS]) {
  enum { USUAL = 4 };
  size_t count = 0;
  bool awaits_telling = finding->telling != NULL;
  for (size_t i = finding->path.blamed + 1;
       finding->blamed != NULL && i < finding->path.calls.count; i++) {
    const struct call *call = finding->path.calls.items[i];
    bool tells = awaits_telling && call == finding->telling;
    if (count >= USUAL && !awaits_telling)
      break;
    if (tells || (count < MOST_CALLERS - 2 && is_worth_showing(finding, i)))
      callers[count++] = call;
    else if (count == MOST_CALLERS - 2 && is_worth_showing(finding, i))
      callers[count++] = NULL;
    awaits_telling &= !tells;
  }
  return count;
}

void print_finding_title(FILE *out, const struct finding *finding) {
  if (finding->is_stranded)
    fprintf(out, "%s  ", phrase_change(finding->grown.bytes).text);
  else
    fprintf(out, "%s  ", phrase_rate(finding->rate).text);
  if (finding->blamed == NULL) {
    fputs(finding_subject(finding), out);
    return;
  }
  print_call(out, finding->blamed);
  if (finding->kind != FINDING_HEAP)
    fprintf(out, "  (%s)", finding_subject(finding));
}

static void print_parts(FILE *out, const struct finding *finding, const char *indent) {
  for (size_t i = 0; i < finding->part_count && i < PARTS_KEPT; i++) {
    fprintf(out, "%s    %-12s  %2.0f%%  ", indent, i == 0 ? "made up of" : "",
            100 * finding->parts[i].share);
    print_call(out, finding->parts[i].call);
    if (i + 1 == PARTS_KEPT && finding->part_count > PARTS_KEPT)
      fprintf(out, ", and %zu more", finding->part_count - PARTS_KEPT);
    fputc('\n', out);
  }
}

static void print_callers(FILE *out, const struct finding *finding, const char *indent) {
  const struct call *callers[MOST_CALLERS];
  size_t count = finding_callers(finding, callers);
  for (size_t i = 0; i < count; i++) {
    if (i == 0)
      fprintf(out, "%s    called from   ", indent);
    else
      fputs(" < ", out);
    if (callers[i] != NULL)
      print_call(out, callers[i]);
    else
      fputs("...", out);
  }
  if (count > 0 && finding->other_paths > 0)
    fprintf(out, ", and by %zu other path%s", finding->other_paths,
            finding->other_paths > 1 ? "s" : "");
  fputs(count > 0 ? "\n" : "", out);
}

static void print_finding(FILE *out, const struct finding *finding, const char *indent,
                          bool with_process) {
  fputs(indent, out);
  print_finding_title(out, finding);
  fputc('\n', out);
  if (finding->allocated_in != NULL) {
    fprintf(out, "%s    allocated in  ", indent);
    print_call(out, finding->allocated_in);
    fputc('\n', out);
  }
  print_parts(out, finding, indent);
  print_callers(out, finding, indent);
  fprintf(out, "%s    grew %s", indent, phrase_estimate(finding->grown).text);
  if (with_process)
    fprintf(out, " in %s", phrase_process(finding).text);
  fprintf(out, ", from %s to %s%s\n", phrase_time(finding->from).text,
          phrase_time(finding->until).text,
          finding->went_idle ? ", when the program went idle" : "");
  sentence_list advice = finding_advice(finding);
  ARRAY_EACH(sentence, advice)
    fprintf(out, "%s    %s\n", indent, *sentence);
  sentences_free(&advice);
}

void print_answer(FILE *out, const struct analysis *analysis, const char *prefix,
                  const char *indent) {
  fprintf(out, "%s%s\n", prefix, answer_headline(analysis).text);
  bool with_process = !share_a_process(&analysis->findings);
  ARRAY_EACH(finding, analysis->findings.list)
    print_finding(out, finding, indent, with_process);
  struct phrase caveat = answer_caveat(analysis);
  if (*caveat.text != '\0')
    fprintf(out, "%s%s\n", indent, caveat.text);
}
