#include "src/preload/tracker/attachment.h"

#include <string.h>

#include "src/preload/os/sys.h"
#include "src/preload/python/interpreter.h"
#include "src/preload/tracker/tracker.h"
#include "src/preload/tracker/turn.h"

static struct owned_socket far_socket;

// The host's own socket and token stay, for when this collector has gone.
static enum attach_result open_channel(struct recorder *recorder, const struct settings *settings,
                                       int32_t *far_end) {
  struct connection *connection = &recorder->channel.connection;
  char own_token[WIRE_TOKEN_SIZE];
  memcpy(own_token, connection->hello.token, sizeof own_token);
  memcpy(connection->hello.token, settings->token, sizeof own_token);
  bool opened = channel_open_once(&recorder->channel, &settings->socket, &far_socket, sys_now());
  memcpy(connection->hello.token, own_token, sizeof own_token);
  *far_end = far_socket.number;
  recorder_tend(recorder);
  return opened ? ATTACH_DONE : ATTACH_CANNOT_CONNECT;
}

enum attach_result attachment_start(const struct settings *settings, uint32_t hello_flags,
                                    int32_t *far_end) {
  struct settings unconnected = *settings;
  unconnected.socket.sun_path[0] = '\0';
  interpreter_start_afresh();
  if (!tracker_enter_afresh(&unconnected, hello_flags))
    return ATTACH_CANNOT_CONNECT;
  enum attach_result result = open_channel(tracker_recorder(), settings, far_end);
  tracker_leave();
  return result;
}

enum attach_result attachment_connect(const struct settings *settings, int32_t *far_end) {
  struct recorder *recorder = tracker_recorder();
  if (recorder != NULL && recorder->channel.confined)
    return ATTACH_IS_CONFINED;
  if (recorder == NULL || !tracker_enter())
    return ATTACH_CANNOT_CONNECT;
  enum attach_result result = channel_has_collector(&recorder->channel, sys_now())
                                  ? ATTACH_HAS_COLLECTOR
                                  : open_channel(recorder, settings, far_end);
  tracker_leave();
  return result;
}

void attachment_close_far_end(void) {
  owned_socket_close(&far_socket);
}

void attachment_stop(void) {
  struct recorder *recorder = tracker_recorder();
  if (recorder == NULL || !tracker_enter())
    return;
  if (recorder_is_attached(recorder))
    channel_close(&recorder->channel); // tracker_leave then stops the recording
  tracker_leave();
}
