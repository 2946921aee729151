"""Rebuild the built-in model: python scripts/build_builtin.py ../shared/data"""

import sys
from dataclasses import replace
from pathlib import Path

import pestscout
from pestscout.cli.terminal import reporting
from pestscout.model import BUILTIN_PATH

GUIDES = ("crop-pests", "moths", "butterflies")
# As many as keep the file under 15 MB.
EXAMPLES_KEPT = 30


def main(data: Path) -> None:
    with reporting():
        model = pestscout.train([data / guide for guide in GUIDES], from_scratch=True)
    replace(model, examples=model.examples.at_most(EXAMPLES_KEPT)).save(BUILTIN_PATH)
    print(f"Wrote {BUILTIN_PATH}: {len(model.species)} species, {BUILTIN_PATH.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
