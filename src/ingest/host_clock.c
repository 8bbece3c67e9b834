#include "src/ingest/host_clock.h"

#include "src/base/clock.h"
#include "src/linux/process_probe.h"

// A process that exited before we could read its clock offset is assumed to be younger than this.
#define JUST_NOW (5 * SECOND)

static bool has_just_started(const struct wire_hello *hello, int64_t offset, uint64_t now) {
  return now - from_host_clock(hello->start_time, offset) < JUST_NOW;
}

static int64_t guess_offset(const struct wire_hello *hello, int64_t latest) {
  uint64_t now = clock_now();
  if (has_just_started(hello, 0, now))
    return 0;
  if (has_just_started(hello, latest, now))
    return latest;
  // A start in the past may be that of an old process, but one in the future is on another clock.
  return hello->start_time > now ? (int64_t)(hello->start_time - now) : 0;
}

int64_t host_clock_offset(pid_t pid, const struct wire_hello *hello, int64_t *latest) {
  int64_t offset;
  if (!probe_clock_offset(pid, &offset))
    offset = guess_offset(hello, *latest);
  if (offset != 0)
    *latest = offset;
  return offset;
}

void record_convert_time(struct wire_header *record, int64_t offset) {
  static const uint8_t places[] = {
      [WIRE_REPLAY_BEGIN] = offsetof(struct wire_status, time),
      [WIRE_REPLAY_END] = offsetof(struct wire_status, time),
      [WIRE_MODULE] = offsetof(struct wire_module, time),
      [WIRE_ALLOC] = offsetof(struct wire_alloc, time),
      [WIRE_RESTORE] = offsetof(struct wire_alloc, time),
      [WIRE_FREE] = offsetof(struct wire_free, time),
      [WIRE_LOSS] = offsetof(struct wire_status, time),
      [WIRE_MAP] = offsetof(struct wire_map, time),
      [WIRE_UNMAP] = offsetof(struct wire_unmap, time),
  };
  size_t place = record->type < COUNT_OF(places) ? places[record->type] : 0;
  if (place == 0 || place + sizeof(uint64_t) > record->size)
    return;
  uint64_t *time = (uint64_t *)((char *)record + place);
  *time = from_host_clock(*time, offset);
}
