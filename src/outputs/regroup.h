// Sums the rows of snapshots under fewer labels, and subtracts one snapshot from another.
// For the resolving thread.
#ifndef OUTPUTS_REGROUP_H
#define OUTPUTS_REGROUP_H

#include "src/outputs/snapshot.h"

// A process that ended long ago loses its pid, and sizes merge into classes. Only totals that are
// kept by name therefore never move from one row to another.
enum row_detail {
  DETAIL_FULL,
  DETAIL_ALLOCATED_BY_NAME, // live figures keep their pid and block size
  DETAIL_ALL_BY_NAME,
};

enum subtraction { SUBTRACT_ALL, SUBTRACT_ALLOCATED };

struct regrouping {
  enum row_detail detail;
  const struct snapshot *earlier; // NULL to subtract nothing
  enum subtraction subtraction;
};

// The result borrows stacks and comments from the snapshots, which must outlast it. An amount
// below zero wraps round, as a profile's signed values expect. No row is all zeros.
struct snapshot regroup(const struct snapshot *snapshot, const struct regrouping *how);
void regroup_free(struct snapshot *regrouped);

#endif
