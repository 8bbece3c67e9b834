// Stacks that are sound come out whole, and the same as by libgcc's unwinder.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "src/preload/os/loaded_elf.h"
#include "tests/stacks/walks.h"

enum { ROOMY_STACK = 2 << 20, CHAIN_FRAMES = 12 };

static void walk_mixed_chain(void) {
  mixed_chain(record_both_walks);
  NO_TAIL_CALL();
}

static void *walk_in_thread(void *unused) {
  walk_mixed_chain();
  return unused;
}

TEST(mixed_chain_is_whole_both_cold_and_warm) {
  for (int round = 0; round < 2; round++) {
    walk_mixed_chain();
    assert_walks_agree();
    assert_true(seen.depth > CHAIN_FRAMES);
  }
}

TEST(mixed_chain_is_whole_in_a_thread) {
  pthread_t thread;
  seen.depth = 0;
  assert_int_equal(pthread_create(&thread, NULL, walk_in_thread, NULL), 0);
  pthread_join(thread, NULL);
  assert_walks_agree();
}

TEST(mixed_chain_is_whole_from_an_alternate_stack) {
  stack_t stack = {.ss_sp = malloc(ROOMY_STACK), .ss_size = ROOMY_STACK};
  assert_int_equal(sigaltstack(&stack, NULL), 0);
  walk_mixed_chain();
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
  free(stack.ss_sp);
  assert_walks_agree();
}

TEST(mixed_chain_is_whole_in_coroutines_that_come_and_go) {
  for (size_t round = 0; round < 3; round++) {
    run_as_coroutine(walk_mixed_chain, ROOMY_STACK - (round << 18));
    assert_walks_agree();
  }
}

FRAME static void clobber_registers_and_walk(void) {
#if defined(__x86_64__)
  __asm__ volatile("xor %%ebx, %%ebx" : : : "rbx");
#else
  __asm__ volatile("mov x19, 0" : : : "x19");
#endif
  record_both_walks();
  NO_TAIL_CALL();
}

TEST(full_walk_takes_a_frame_found_from_another_register) {
  for (int round = 0; round < 2; round++) {
    through_other_register(clobber_registers_and_walk);
    assert_walks_agree();
  }
}

TEST(confined_walk_is_cut_where_it_would_need_a_full_walk) {
  use_mode(UNWIND_HYBRID, true);
  through_other_register(record_walk);
  assert_int_equal(seen.end, WIRE_STACK_BAD_FRAME);
  assert_int_equal(seen.depth, 2);
}

TEST(generated_code_is_crossed_and_the_tables_take_over_again) {
  enum { GENERATED = 5 };
  record_both_walks();
  struct recorded direct = seen;
  through_generated_code(record_walk, GENERATED);
  assert_int_equal(seen.end, WIRE_STACK_WHOLE);
  assert_int_equal(seen.depth, direct.depth + GENERATED + 1);
  for (size_t i = 0; i < seen.depth; i++)
    assert_int_equal(loaded_elf_containing((void *)seen.frames[i]) == NULL,
                     i >= 1 && i <= GENERATED);
  assert_memory_equal(&seen.frames[GENERATED + 3], &direct.frames[2],
                      (direct.depth - 2) * sizeof seen.frames[0]);
}

TEST(generated_code_deeper_than_the_limit_is_kept) {
  through_generated_code(record_walk, 2 * MAX_FRAMES);
  assert_int_equal(seen.end, WIRE_STACK_TOO_DEEP);
  assert_int_equal(seen.depth, MAX_FRAMES);
}

TEST(stack_is_too_deep_only_if_a_frame_is_left_out) {
  mixed_chain(record_walk);
  size_t depth = seen.depth;
  for (walk_capacity = 0; walk_capacity <= depth + 1; walk_capacity++) {
    seen.frames[walk_capacity] = 0;
    mixed_chain(record_walk);
    assert_int_equal(seen.depth, min_u64(walk_capacity, depth));
    assert_int_equal(seen.end, walk_capacity < depth ? WIRE_STACK_TOO_DEEP : WIRE_STACK_WHOLE);
    assert_int_equal(seen.frames[walk_capacity], 0);
  }
}

static volatile sig_atomic_t ticks, disagreed;

static void on_tick(int number) {
  enum { INTERRUPTED = 3 };
  (void)number;
  if (!disagreed) {
    record_both_walks();
    // libgcc stops in a PLT that has no table, as on aarch64.
    if (seen.expected_depth == INTERRUPTED + 1 && seen.depth > seen.expected_depth)
      seen.depth = seen.expected_depth;
    disagreed = !walks_agree();
  }
  ticks++;
}

static int compare_text(const void *a, const void *b) {
  return strcmp(a, b);
}

// Interrupts land in prologues, epilogues, leaves and libc's assembly.
static void sort_while_interrupted(void) {
  for (sig_atomic_t tick = 0; tick < 1000; tick++) {
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 40 + tick % 50}}, NULL);
    for (char words[8][16]; ticks == tick; qsort(words, 8, sizeof words[0], compare_text))
      for (int i = 0; i < 8; i++)
        snprintf(words[i], sizeof words[i], "%d", i * 7919 % 11);
  }
}

TEST(stack_is_whole_wherever_a_signal_interrupts) {
  ticks = disagreed = 0;
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL);
  sort_while_interrupted();
  assert_walks_agree();
}

FRAME __attribute__((optimize("no-omit-frame-pointer"))) static void recurse(int depth) {
  if (depth > 0)
    recurse(depth - 1);
  else
    seen.depth = unwind_walk(seen.frames, walk_capacity, &seen.end, NULL);
  NO_TAIL_CALL();
}

TEST(frame_pointer_mode_follows_the_chain) {
  enum { DEPTH = 20 };
  use_mode(UNWIND_HYBRID, false);
  recurse(DEPTH);
  struct recorded by_tables = seen;
  use_mode(UNWIND_FRAME_POINTER, false);
  recurse(DEPTH);
  assert_true(seen.depth > DEPTH + 1);
  assert_memory_equal(seen.frames, by_tables.frames, (DEPTH + 1) * sizeof seen.frames[0]);
}

// One such frame makes the whole walk a full one.
static void walk_fully(void) {
  through_other_register(record_both_walks);
  NO_TAIL_CALL();
}

static void on_tick_walk_fully(int number) {
  (void)number;
  walk_fully();
  disagreed += seen.expected_depth > 6 && !walks_agree();
  ticks++;
}

TEST(full_walk_agrees_with_libgcc_on_every_kind_of_frame) {
  mixed_chain(walk_fully);
  assert_walks_agree();
  ticks = disagreed = 0;
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick_walk_fully}, NULL);
  sort_while_interrupted();
  assert_int_equal(disagreed, 0);
}

TEST(expressions_of_a_table_are_followed) {
  through_expressions(record_both_walks);
  assert_walks_agree();
}

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_BOTH_MODES(mixed_chain_is_whole_both_cold_and_warm),
      IN_BOTH_MODES(mixed_chain_is_whole_in_a_thread),
      IN_BOTH_MODES(mixed_chain_is_whole_from_an_alternate_stack),
      IN_BOTH_MODES(mixed_chain_is_whole_in_coroutines_that_come_and_go),
      IN_BOTH_MODES(full_walk_takes_a_frame_found_from_another_register),
      IN_BOTH_MODES(full_walk_agrees_with_libgcc_on_every_kind_of_frame),
      IN_MODE(expressions_of_a_table_are_followed, hybrid),
      IN_BOTH_MODES(generated_code_is_crossed_and_the_tables_take_over_again),
      IN_BOTH_MODES(generated_code_deeper_than_the_limit_is_kept),
      IN_BOTH_MODES(stack_is_too_deep_only_if_a_frame_is_left_out),
      IN_BOTH_MODES(stack_is_whole_wherever_a_signal_interrupts),
      cmocka_unit_test(confined_walk_is_cut_where_it_would_need_a_full_walk),
      cmocka_unit_test(frame_pointer_mode_follows_the_chain),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
