#include "src/report/advice.h"

#include "src/base/text.h"

static const struct {
  const char *name, *heap, *next_step;
} runtimes[RUNTIME_COUNT] = {
    [RUNTIME_PYTHON] = {"python", "Python's own heap",
                        "To see its objects, record with PYTHONMALLOC=malloc or, from Python 3.9, "
                        "with --python on."},
    [RUNTIME_V8] = {"v8", "V8's own heap",
                    "Compare two heap snapshots: start node with --heapsnapshot-signal=SIGUSR2."},
    [RUNTIME_JVM] = {"jvm", "the JVM's own heap",
                     "Compare two runs of `jcmd PID GC.class_histogram`; -Xmx sets the limit."},
    [RUNTIME_DOTNET] = {"dotnet", ".NET's own heap",
                        "Compare two runs of `dotnet-gcdump collect`."},
    [RUNTIME_GO] = {"go", "Go's own heap",
                    "Take a heap profile with Go's own pprof; `heapprof report` reads that too."},
    [RUNTIME_RUBY] = {"ruby", "Ruby's own heap",
                      "Compare two results of ObjectSpace.dump_all, with allocation tracing on."},
    [RUNTIME_PHP] = {"php", "PHP's own heap",
                     "Look at what the script keeps with memory_get_usage()."},
};

static const char *const remedies[ALLOCATOR_COUNT] = {
    [ALLOCATOR_UNKNOWN] = "See whether the allocator can be told to release free memory, or try "
                          "jemalloc.",
    [ALLOCATOR_GLIBC] = "With glibc, try MALLOC_ARENA_MAX=2, a call of malloc_trim(0) now and "
                        "then, or another allocator.",
    [ALLOCATOR_JEMALLOC] = "With jemalloc, try MALLOC_CONF=background_thread:true,"
                           "dirty_decay_ms:1000 to have free pages released.",
    [ALLOCATOR_TCMALLOC] = "With tcmalloc, try TCMALLOC_RELEASE_RATE=10, or a call of "
                           "MallocExtension::ReleaseFreeMemory.",
    [ALLOCATOR_MIMALLOC] =
        "With mimalloc, try MIMALLOC_PURGE_DELAY=0, or a call of mi_collect(true).",
};

#define SAY(list, ...) ARRAY_ADD(*(list), must_format(__VA_ARGS__))

const char *runtime_name(enum runtime runtime) {
  return runtimes[runtime].name;
}

const char *finding_subject(const struct finding *finding) {
  static const char *const kinds[FINDING_KIND_COUNT] = {
      "the heap", "mapped memory", "thread stacks", "memory that no block or mapping explains"};
  if (finding->kind == FINDING_ALLOCATOR && finding->blamed != NULL)
    return "half-empty pages that its blocks pin";
  return finding->runtime != RUNTIME_NONE ? runtimes[finding->runtime].heap : kinds[finding->kind];
}

// Returns whether there was anything to say.
static bool say_what_is_unread(sentence_list *sentences, const struct recorded_process *process) {
  if (process->pages_are_refused)
    SAY(sentences, "The collector may not read this process's pages, so its mappings and stacks "
                   "count as the allocator's. That takes CAP_SYS_PTRACE if the process is of "
                   "another user, or not dumpable.");
  else if (!process->has_mappings)
    SAY(sentences, "Its mappings and thread stacks were not recorded, so they count as the "
                   "allocator's.");
  return process->pages_are_refused || !process->has_mappings;
}

static void advise_on_allocator(sentence_list *advice, const struct finding *finding) {
  if (finding->blamed != NULL) {
    SAY(advice, "A few long-lived blocks from here keep pages resident whose other blocks were "
                "freed. Give them an arena of their own, or copy them now and then.");
    return;
  }
  if (finding->lacks_earlier)
    SAY(advice, "It may be a block, mapping or stack from before the attach that is filling up, "
                "which `heapprof run` would name. Or it is freed memory that the allocator keeps.");
  else if (!say_what_is_unread(advice, finding->process))
    SAY(advice, "It is most likely freed memory that the allocator keeps, but mappings that are "
                "made by raw system calls would look the same.");
  SAY(advice, "%s", remedies[finding->process->allocator]);
}

static void advise_on_rows(sentence_list *advice, const struct finding *finding) {
  double ended = 0, blocked = 0, filled = 0;
  ARRAY_EACH(grown, finding->rows) {
    bool is_stack = grown->row->kind == ROW_THREAD_STACK;
    ended += is_stack && grown->row->entry == SOURCE_ENDED_THREAD ? grown->bytes : 0;
    blocked += is_stack && grown->row->entry == SOURCE_THREAD ? grown->bytes : 0;
    filled += grown->row->kind == ROW_RESIDENT_BLOCK ? grown->bytes : 0;
  }
  if (ended > 0 && ended >= blocked / 4)
    SAY(advice, "Its threads have ended without a join: join or detach them.");
  if (blocked > 0 && blocked >= ended / 4)
    SAY(advice, "Its threads have not ended: they are still blocked or at work.");
  if (filled > 0)
    SAY(advice, "The block was allocated ahead of need, and more and more of it is in use.");
}

// Where the path runs through a JIT and shows none of the user's code.
static void advise_on_names(sentence_list *advice, const struct finding *finding) {
  bool has_names = false, has_unnamed = false, is_in_v8 = false;
  enum runtime runtime = RUNTIME_NONE;
  ARRAY_EACH(call, finding->path.calls) {
    has_names |= (*call)->function->is_script;
    has_unnamed |= (*call)->frame->kind == FRAME_JIT && (*call)->frame->is_unnamed;
    // node's thread pool runs no script.
    is_in_v8 |= starts_with((*call)->function->name, "v8::") ||
                starts_with((*call)->function->name, "Builtins_");
    runtime = runtime == RUNTIME_NONE ? (*call)->function->runtime : runtime;
  }
  if (finding->blamed == NULL || finding->blamed->function->is_own)
    return;
  if (runtime == RUNTIME_JVM && has_unnamed && process_is_running(finding->process))
    SAY(advice,
        "The caller is Java code, which `heapprof run --jit` will name. If the JVM has "
        "-XX:+PreserveFramePointer, so does `jcmd %d Compiler.perfmap` while heapprof records.",
        finding->process->pid);
  else if (!has_names && (has_unnamed || is_in_v8))
    SAY(advice, "The caller may be generated code, which `heapprof run --jit` will name.");
  else if (runtime == RUNTIME_JVM && has_unnamed)
    SAY(advice, "Its callers are Java code, which `heapprof run --jit` will name.");
  else if (has_names)
    SAY(advice, "No frame of this path is known to be your own code. --own says which are.");
}

sentence_list finding_advice(const struct finding *finding) {
  sentence_list advice = {0};
  if (finding->runtime != RUNTIME_NONE) {
    SAY(&advice,
        "Which objects fill it, and whether they are still in use, only the runtime knows.");
    SAY(&advice, "%s", runtimes[finding->runtime].next_step);
    if (finding->runtime == RUNTIME_PHP && finding->kind == FINDING_MAPPING)
      SAY(&advice, "With USE_ZEND_ALLOC=0, the call sites show which of PHP's functions made it.");
    return advice;
  }
  if (finding->kind == FINDING_ALLOCATOR)
    advise_on_allocator(&advice, finding);
  advise_on_rows(&advice, finding);
  advise_on_names(&advice, finding);
  if (finding->pool != NULL)
    SAY(&advice, "%s is a pool: this path may only have filled it for others.",
        finding->pool->function->name);
  if (finding->freed_at_exit)
    SAY(&advice, "It was freed at exit, so a leak checker would not see it.");
  return advice;
}

sentence_list rss_notes(const struct recorded_process *process, const struct rss_split *split) {
  enum { WORTH_A_REMEDY = 16 << 20 };
  sentence_list notes = {0};
  int64_t rest = split->parts[RSS_ALLOCATOR] - split->live_error;
  if (split->lacks_earlier)
    SAY(&notes, "All that it held before the attach counts as the allocator's.");
  else if (rest > split->total / 2 && rest > WORTH_A_REMEDY && !say_what_is_unread(&notes, process))
    SAY(&notes, "%s", remedies[process->allocator]);
  if (split->not_resident > 0)
    SAY(&notes, "At least %s of its %s live heap is not resident.",
        format_size(split->not_resident).text, format_size(split->live).text);
  if (split->forked > split->total / 10)
    SAY(&notes, "%s of this is shared with its parent.", format_size(split->forked).text);
  if (process->rss.swapped > 0)
    SAY(&notes, "Another %s is swapped out.", format_size(process->rss.swapped).text);
  return notes;
}
