"""python -m benchmarks.speed PART..., where the parts are:

serving, latency, comparing, tracking, replicas, learning, formats, library, shapes, scale and repeats.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.speed.closed_loop import replicas, tracking
from benchmarks.speed.deciding import comparing, latency, serving
from benchmarks.speed.learning import formats, learning
from benchmarks.speed.library import library
from benchmarks.speed.sizes import repeats, scale, shapes

_PARTS = serving, latency, comparing, tracking, replicas, learning, formats, library, shapes, scale, repeats


def main() -> None:
    parts = {part.__name__: part for part in _PARTS}
    if not sys.argv[1:] or not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            for number, row in enumerate(parts[name](Path(folder))):
                print(f"| {' | '.join(row)} |" + ("" if number else "\n" + "|---" * len(row) + "|"), flush=True)
        print()


if __name__ == "__main__":
    main()
