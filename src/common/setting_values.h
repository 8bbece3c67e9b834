// The values of the library's settings, which the command checks before it passes them on.
#ifndef COMMON_SETTING_VALUES_H
#define COMMON_SETTING_VALUES_H

#include <stddef.h>

enum { DEFAULT_INTERVAL = 512 << 10 };

// For parse_choice. The first is the default, and the order is that of the library's enums.
#define BITSET_CHOICES ((const char *const[]){"hashed", "exact", NULL})
#define UNWIND_CHOICES ((const char *const[]){"hybrid", "fp", "libunwind", NULL})
#define TRANSPORT_CHOICES ((const char *const[]){"socket", "shm", NULL})
#define MAPPINGS_CHOICES ((const char *const[]){"on", "off", NULL})
#define PYTHON_CHOICES ((const char *const[]){"on", "off", NULL})

#endif
