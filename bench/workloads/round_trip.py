"""Builds records, and takes them to JSON and back. The argument is how many."""

import json
import sys

BATCH = 5000

for start in range(0, int(sys.argv[1]), BATCH):
    records = [
        {"id": i, "name": f"user-{i}", "score": i / 7, "tags": [f"t{i % 13}", f"g{i % 101}"],
         "address": {"street": f"{i % 997} Long Road", "zip": str(10000 + i % 89999)}}
        for i in range(start, start + BATCH)
    ]
    if json.loads(json.dumps(records)) != records:
        sys.exit("the round trip changed the records")
