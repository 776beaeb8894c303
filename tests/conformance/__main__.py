"""`python -m tests.conformance FAMILY/KIND`: one case's input a line in, one answer a line out."""

import json
import sys

from tests.conformance import adapter

if len(sys.argv) != 2:
    sys.exit(__doc__)
answer = adapter(sys.argv[1])
for line in sys.stdin:
    if line.strip():
        print(json.dumps(answer(json.loads(line))), flush=True)
