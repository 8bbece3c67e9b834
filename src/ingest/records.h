// Checks the records of a host's stream and applies them. Nothing in them is trusted.
#ifndef INGEST_RECORDS_H
#define INGEST_RECORDS_H

#include "src/heap/heap.h"

// Each of the checks returns NULL, or a literal that completes "the process ...".

// For the first bytes of a connection, which must cover `size`.
const char *hello_check(const struct wire_hello *hello);

const char *record_check_header(const struct wire_header *record);

// When a record with a good header happened, for ordering it among other hosts'. Never earlier than
// the stream's clock.
uint64_t record_time(const struct process *process, const struct wire_header *record);

// Starts to load what applying the record will need. It is whole and aligned, but may be malformed.
void record_prefetch(const struct process *process, const struct wire_header *record);

// The record is whole, aligned, and has a good header.
const char *record_apply(struct process *process, const struct wire_header *record);

#endif
