"""Time every feature, against its baseline in the same run: python scripts/benchmark.py ../shared/data [PART...]

All parts take about fifteen minutes on two quiet cores. Needs Linux or macOS, and the `dev` extra.
"""

import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

from timing.clock import apart
from timing.inputs import Inputs

PARTS = ("start", "rates", "stages", "growth", "training", "web", "tiles", "methods")
"""Modules of `timing`, each with a `measure`."""


def measure(part: str, inputs: Inputs) -> None:
    module = import_module(f"timing.{part}")
    print(f"\n{part}: {str(module.__doc__).splitlines()[0]}", flush=True)
    module.measure(inputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PESTSCOUT_CACHE"] = folder
        # The first part compiles the networks, which no later one should pay for.
        for part in dict.fromkeys([PARTS[0], *(options.parts or PARTS)]):
            apart(measure, part, Inputs(options.data, Path(folder)))


if __name__ == "__main__":
    main()
