#include "src/preload/tracker/script_log.h"

#include "src/preload/python/function_table.h"
#include "src/preload/python/interpreter.h"

bool script_log_send_functions(struct recorder *recorder, const struct wire_stack *stack) {
  if (interpreter_status() == 0)
    return true;
  for (size_t i = 0; i < stack->depth; i++) {
    uint32_t id = wire_script_function(stack->frames[i]);
    if (!(stack->frames[i] & WIRE_SCRIPT_BIT) || id == 0)
      continue;
    struct function_entry *function = function_table_get(id);
    if (function->sent_in != recorder->replays &&
        !channel_write(&recorder->channel, &function_record(function)->header))
      return false;
    function->sent_in = recorder->replays;
  }
  return true;
}

void script_log_send_status(struct recorder *recorder) {
  uint64_t status = interpreter_status();
  if (status == recorder->interpreter_sent && recorder->interpreter_sent_in == recorder->replays)
    return;
  struct wire_interpreter record = {{.type = WIRE_INTERPRETER, .size = sizeof record},
                                    (uint32_t)status,
                                    (uint32_t)(status >> 32)};
  if (channel_write(&recorder->channel, &record.header)) {
    recorder->interpreter_sent = status;
    recorder->interpreter_sent_in = recorder->replays;
  }
}
