#include "bitset/bitset.h"

#include <pthread.h>
#include <stdlib.h>

#include "tests/unit/unit.h"

enum { THREADS = 4, ADDRESSES = 1 << 14, STEPS = 100000 };
#define HEAP_START UINT64_C(0x55d0c0de0000)

static struct bitset *new_bitset(enum bitset_kind kind) {
  static struct bitset sets[8];
  static size_t used;
  assert_true(used < COUNT_OF(sets));
  bitset_init(&sets[used], kind);
  return &sets[used++];
}

// Neighbours belong to different threads, so that they contend for the same bytes and tables.
struct player {
  struct bitset *set;
  size_t number;
  uintptr_t addresses[ADDRESSES / THREADS];
  bool model[ADDRESSES / THREADS];
  size_t mistakes;
};

static void *play(void *argument) {
  struct player *player = argument;
  uint64_t seed = player->number;
  for (int step = 0; step < STEPS; step++) {
    size_t i = next_random(&seed) % COUNT_OF(player->model);
    uintptr_t address = player->addresses[i];
    player->mistakes += bitset_contains(player->set, address) != player->model[i];
    player->mistakes += player->model[i] && !bitset_may_contain(player->set, address);
    if (player->model[i])
      bitset_remove(player->set, address);
    else
      player->mistakes += !bitset_add(player->set, address);
    player->model[i] = !player->model[i];
  }
  return NULL;
}

static void agrees_with_a_model_under_threads(enum bitset_kind kind, uintptr_t stride,
                                              uintptr_t region_stride) {
  struct bitset *set = new_bitset(kind);
  struct player *players = calloc(THREADS, sizeof *players);
  pthread_t threads[THREADS];
  for (size_t i = 0; i < ADDRESSES; i++)
    players[i % THREADS].addresses[i / THREADS] = HEAP_START + i * stride + i / 256 * region_stride;
  for (size_t t = 0; t < THREADS; t++) {
    players[t].set = set;
    players[t].number = t;
    assert_int_equal(pthread_create(&threads[t], NULL, play, &players[t]), 0);
  }
  for (size_t t = 0; t < THREADS; t++) {
    pthread_join(threads[t], NULL);
    assert_int_equal(players[t].mistakes, 0);
  }
  free(players);
}

TEST(hashed_agrees_with_a_model_under_threads) {
  agrees_with_a_model_under_threads(BITSET_HASHED, 16, 0);
}

TEST(exact_agrees_with_a_model_under_threads) {
  agrees_with_a_model_under_threads(BITSET_EXACT, 8, UINT64_C(9) << 30);
}

TEST(exact_has_no_false_hits) {
  struct bitset *set = new_bitset(BITSET_EXACT);
  assert_true(bitset_add(set, HEAP_START));
  for (int bit = 3; bit < 48; bit++)
    assert_false(bitset_contains(set, HEAP_START ^ UINT64_C(1) << bit));
}

TEST(exact_takes_tagged_and_wide_addresses) {
  struct bitset *set = new_bitset(BITSET_EXACT);
  static const uintptr_t addresses[] = {UINT64_C(0x0b00ffff80001000), UINT64_C(0x000f123456789a00),
                                        UINTPTR_MAX - 7};
  for (size_t i = 0; i < COUNT_OF(addresses); i++) {
    assert_false(bitset_may_contain(set, addresses[i]));
    assert_true(bitset_add(set, addresses[i]));
    assert_true(bitset_may_contain(set, addresses[i]));
  }
}

TEST(exact_passes_the_quick_test_for_each_address_of_a_bit_until_that_is_cleared) {
  struct bitset *set = new_bitset(BITSET_EXACT);
  for (uintptr_t address = HEAP_START; address < HEAP_START + 8000; address += 8) {
    assert_true(bitset_add(set, address + 7) && bitset_add(set, address));
    for (uintptr_t offset = 0; offset < 8; offset++)
      assert_true(bitset_may_contain(set, (address + offset) | offset << 56));
    bitset_remove(set, address + 3);
    assert_false(bitset_may_contain(set, address) || bitset_may_contain(set, address + 7));
  }
}

TEST(hashed_finds_addresses_in_its_first_byte) {
  struct bitset *set = new_bitset(BITSET_HASHED);
  uintptr_t address = HEAP_START;
  while (bitset_key(set, address) >= 8)
    address += 16;
  assert_false(bitset_may_contain(set, address));
  assert_true(bitset_add(set, address));
  assert_true(bitset_may_contain(set, address));
  bitset_remove(set, address);
  assert_false(bitset_may_contain(set, address));
}

// With 2,048 samples, as a 1 GiB heap has, chance alone gives 0.02%.
TEST(hashed_spreads_blocks_a_power_of_two_apart) {
  enum { SAMPLES = 2048, SAMPLE_ONE_IN = 64 };
  struct bitset *set = new_bitset(BITSET_HASHED);
  for (int shift = 4; shift <= 22; shift += 2) {
    uint64_t seed = 1;
    uintptr_t sampled[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++) {
      sampled[i] = HEAP_START + ((i * SAMPLE_ONE_IN + next_random(&seed) % SAMPLE_ONE_IN) << shift);
      bitset_add(set, sampled[i]);
    }
    size_t hits = 0;
    for (size_t i = 0; i < SAMPLES * SAMPLE_ONE_IN; i++)
      hits += bitset_contains(set, HEAP_START + (i << shift));
    assert_in_range(hits, SAMPLES, SAMPLES + SAMPLES * SAMPLE_ONE_IN / 200);
    for (size_t i = 0; i < SAMPLES; i++)
      bitset_remove(set, sampled[i]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(hashed_agrees_with_a_model_under_threads),
      cmocka_unit_test(exact_agrees_with_a_model_under_threads),
      cmocka_unit_test(exact_has_no_false_hits),
      cmocka_unit_test(exact_takes_tagged_and_wide_addresses),
      cmocka_unit_test(exact_passes_the_quick_test_for_each_address_of_a_bit_until_that_is_cleared),
      cmocka_unit_test(hashed_finds_addresses_in_its_first_byte),
      cmocka_unit_test(hashed_spreads_blocks_a_power_of_two_apart),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
