// What the readers and writers of protobuf files share.
#ifndef MODEL_MESSAGES_H
#define MODEL_MESSAGES_H

#include <protobuf-c/protobuf-c.h>

#include "src/model/recording.h"

// Holds the messages that are built or parsed, until they are freed together. All zeros is empty.
struct messages {
  ARRAY(void *) chunks;
  char *next;
  size_t left, total;
  bool too_large;
  ARRAY(uint8_t) packed;
};

// Zeroed, and aligned for pointers and 64-bit numbers.
__attribute__((returns_nonnull)) void *messages_alloc(struct messages *messages, size_t count,
                                                      size_t size);
void messages_free(struct messages *messages);

// A new message, with the defaults of its type.
void *message_new(struct messages *messages, const ProtobufCMessageDescriptor *type);

// Makes room for `count` items in the repeated `field`, and leaves it empty.
#define MESSAGE_RESERVE(messages, message, field, count)                                           \
  ((message)->field = messages_alloc(messages, count, sizeof *(message)->field))
#define MESSAGE_APPEND(message, field, ...)                                                        \
  ((message)->field[(message)->n_##field++] = (__VA_ARGS__))

// Adds a message to `packed`, and frees all that were built. Concatenated protobuf messages parse
// as one, and an unpacked message takes ten times its packed size, so pack a large one in parts.
void messages_pack(struct messages *messages, const ProtobufCMessage *message);

// NULL if parsing fails. Sets `*problem` only if the cause is the memory limit.
void *messages_parse(struct messages *messages, const ProtobufCMessageDescriptor *type,
                     const void *data, size_t size, char **problem);

#endif
