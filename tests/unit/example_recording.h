// A small recording with something in every table.
#ifndef TESTS_UNIT_EXAMPLE_RECORDING_H
#define TESTS_UNIT_EXAMPLE_RECORDING_H

#include "src/model/recording.h"

static inline struct recording *example_recording(void) {
  struct recording *recording = recording_new();
  recording->wall_time = 17 * SECOND;
  recording->duration = 3 * SECOND;
  recording->peak_time = SECOND;
  struct rss_reading reading = {100 * MILLISECOND, 8192, 4096, .heap = 1000, .parts = {1000, 24},
                                .is_split = true};
  recording_add_process(recording,
                        &(struct recorded_process){.pid = 42,
                                                   .name = "app",
                                                   .command = "./app",
                                                   .is_command = true,
                                                   .start = -5,
                                                   .duration = 3 * SECOND,
                                                   .tick = longest_tick(3 * SECOND, 0),
                                                   .interval = 4096,
                                                   .rss = {.anonymous = 4096, .files = 4096},
                                                   .readings = {&reading, 1, 1}});
  uint32_t module = recording_add_module(
      recording, &(struct module){"/bin/app", "ab12", NULL, 0x1000, 0x8000, 0, true});
  const struct source_line lines[] = {{"grow<int>(int)", "grow<int>(int)", "a.h", 7},
                                      {"load\033[2J", "_Z4load", "a.cc", 21}};
  uint32_t caller = recording_add_stack(
      recording, EMPTY_STACK, recording_add_unnamed_frame(recording, FRAME_NATIVE, module, 0x2000));
  uint32_t leaf = recording_add_frame(
      recording, &(struct frame){FRAME_NATIVE, module, 0x1234, false, 2, lines});
  struct row row = {.stack = recording_add_stack(recording, caller, leaf),
                    .thread = "worker",
                    .block_size = 80,
                    .cut = CUT_TOO_DEEP,
                    .inherited = true,
                    .amounts = {{4, 320}, {1, 80}, {2, 160}, {1, 80}}};
  timeline_add(&row.timeline, 0, 160);
  timeline_remove(&row.timeline, 0, 2 * SECOND, 80);
  timeline_add_lifetime(&row.timeline, lifetime_class(2 * SECOND), 80);
  recording_add_row(recording, &row);
  timeline_release(row.timeline);
  recording_add_gap(recording, &(struct gap){GAP_SKIPPED_EVENTS, 42, 0, "app", 3, NULL});
  return recording;
}

#endif
