// What a process has in RAM, as /proc tells it.
#ifndef LINUX_RSS_READER_H
#define LINUX_RSS_READER_H

#include "src/base/rss.h"

// `proc` is an open /proc/PID. Takes no lock that the process could wait for. Returns false,
// and changes nothing, if the process has ended or cannot be read.
bool rss_read(int proc, struct rss *rss);

// The anonymous RSS of this process.
int64_t rss_own_anonymous(void);

#endif
