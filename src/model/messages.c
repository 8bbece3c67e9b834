#include "src/model/messages.h"

#include "src/base/text.h"

// A small file can describe a huge message.
#define PARSED_LIMIT ((size_t)2 << 30)

enum { CHUNK_SIZE = 64 << 10 };

void *messages_alloc(struct messages *messages, size_t count, size_t size) {
  size_t bytes = round_up(max_u64(count * size, 1), sizeof(uint64_t));
  messages->total += bytes;
  if (bytes > CHUNK_SIZE / 4) {
    ARRAY_ADD(messages->chunks, must_alloc(count, size));
    return messages->chunks.items[messages->chunks.count - 1];
  }
  if (bytes > messages->left) {
    messages->next = must_alloc(1, messages->left = CHUNK_SIZE);
    ARRAY_ADD(messages->chunks, messages->next);
  }
  messages->left -= bytes;
  return (messages->next += bytes) - bytes;
}

static void free_chunks(struct messages *messages) {
  ARRAY_EACH(chunk, messages->chunks)
    free(*chunk);
  messages->chunks.count = messages->left = messages->total = 0;
}

void messages_free(struct messages *messages) {
  free_chunks(messages);
  free(messages->chunks.items);
  free(messages->packed.items);
}

void *message_new(struct messages *messages, const ProtobufCMessageDescriptor *type) {
  void *message = messages_alloc(messages, 1, type->sizeof_message);
  protobuf_c_message_init(type, message);
  return message;
}

void messages_pack(struct messages *messages, const ProtobufCMessage *message) {
  ARRAY_RESERVE(messages->packed,
                messages->packed.count + protobuf_c_message_get_packed_size(message));
  messages->packed.count +=
      protobuf_c_message_pack(message, messages->packed.items + messages->packed.count);
  free_chunks(messages);
}

static void *allocate(void *context, size_t size) {
  struct messages *messages = context;
  messages->too_large |= size > PARSED_LIMIT || messages->total + size > PARSED_LIMIT;
  return messages->too_large ? NULL : messages_alloc(messages, size, 1);
}

static void keep(__attribute__((unused)) void *context, __attribute__((unused)) void *memory) {}

void *messages_parse(struct messages *messages, const ProtobufCMessageDescriptor *type,
                     const void *data, size_t size, char **problem) {
  void *message =
      protobuf_c_message_unpack(type, &(ProtobufCAllocator){allocate, keep, messages}, size, data);
  if (!messages->too_large)
    return message;
  *problem = must_format("reading it would take over %s of memory, the limit",
                         format_size(PARSED_LIMIT).text);
  return NULL;
}
