#include "src/model/process.h"

#include "src/model/timeline.h"

void process_add_reading(struct recorded_process *process, struct rss_reading reading) {
  if (process->readings.count == process->readings.capacity) {
    struct rss_reading *items = process->readings.items;
    size_t count = process->readings.count, kept = 0;
    for (size_t i = 0; i < count; i++)
      if (i + 1 == count || tick_start(items[i].time, reading.time, 0) !=
                                tick_start(items[i + 1].time, reading.time, 0))
        items[kept++] = items[i];
    process->readings.count = kept;
    ARRAY_RESERVE(process->readings, kept + kept / 4);
  }
  ARRAY_ADD(process->readings, reading);
}
