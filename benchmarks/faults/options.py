"""The options that the benchmarks with injected faults share."""

import argparse
from pathlib import Path


def parser(description: str | None, models: list[str]) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--models", nargs="+", choices=models, default=models)
    made.add_argument("--first-seed", type=int, default=2000, help="tune on 0 to 999; published figures start at 2000")
    made.add_argument("--faults", type=int, help="for each model and setting")
    made.add_argument("--jobs", type=int, default=2, help="trials at a time, each on one thread")
    made.add_argument("--keep", type=Path, metavar="DIR", help="copy each miss's files here, and print its command")
    return made


def seeds(given: argparse.Namespace, usual_count: int) -> range:
    return range(given.first_seed, given.first_seed + (given.faults or usual_count))
