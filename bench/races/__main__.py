"""Races convolo against its peers, keeps the results, and writes the tables and the chart into the manual.

Run nothing else meanwhile. The exit status is 1 if a target is missed, and 2 if a result is wrong or a race cannot run.
"""

from __future__ import annotations

import argparse
import os
import sys
import time
from pathlib import Path

from . import heat, pages, results, verdict
from .catalog import RACES, Race, Setting

ROOT = Path(__file__).resolve().parents[2]
PASSED, MISSED, FAILED = 0, 1, 2
READ_A_TABLE = "kernels", "training", "ncnn"
TAKE_AN_EFFORT = *READ_A_TABLE, "transforms", "fft_layouts", "streams", "storage", "costs"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/race", description=__doc__)
    parser.add_argument("races", nargs="*", metavar="RACE", help=f"{', '.join(RACES)} (default: all)")
    parser.add_argument("--on", choices=["one", "two", "avx2"], help="only this setting; the others' results are kept")
    parser.add_argument("--write", action="store_true", help="run nothing, and write the kept results")
    trial = parser.add_argument_group("trials", "These leave the manual and the kept results alone.")
    trial.add_argument("--rows", nargs="+", metavar="NAME", help="only these rows or classes of one race")
    trial.add_argument("--table", help=f"another workloads table, for {', '.join(READ_A_TABLE)}")
    trial.add_argument("--effort", choices=["estimate", "measure"], help=f"for {', '.join(TAKE_AN_EFFORT)}")
    trial.add_argument("--seed", type=int, help="other data, and other problems for sweep and tuner")
    arguments = parser.parse_args()
    given = {name: getattr(arguments, name) for name in ("rows", "table", "effort", "seed")}
    arguments.trial = {name: value for name, value in given.items() if value is not None}
    if unknown := [name for name in arguments.races if name not in RACES]:
        parser.error(f"there is no race named {', '.join(unknown)}; the races are {', '.join(RACES)}")
    if arguments.write and (arguments.races or arguments.on or arguments.trial):
        parser.error("--write takes no other argument")
    if arguments.rows and len(arguments.races) != 1:
        parser.error("--rows needs the name of one race before it")
    if (arguments.seed or 0) < 0:
        parser.error("--seed must not be negative")
    for option, takers in ("table", READ_A_TABLE), ("effort", TAKE_AN_EFFORT):
        if option in arguments.trial and not set(arguments.races or RACES) <= set(takers):
            parser.error(f"--{option} needs the names of races among {', '.join(takers)}")
    races = [RACES[name] for name in dict.fromkeys(arguments.races or RACES)]
    arguments.heats = [(race, s) for race in races for s in race.settings if arguments.on in (None, s.name)]
    if not arguments.heats:
        parser.error(f"none of these races has the setting {arguments.on}")
    return arguments


def judge(race: Race, setting: Setting, path: Path) -> int:
    rows = results.read_heat(path).results
    missed, failed = verdict.misses(race, rows), [row for row in rows if row.fault]
    for what, names in missed.items():
        print(f"{race.name}, {setting.label}: {what}: {', '.join(names)}")
    for row in failed:
        print(f"{race.name}, {setting.label}: FAILED: {row.name}: {row.fault}")
    return FAILED if failed else MISSED if missed else PASSED


def main() -> int:
    arguments = parse_arguments()
    folder = Path(os.environ["BUILD"], "races")
    if arguments.trial:
        folder /= time.strftime("trial-%Y%m%d-%H%M%S")
    folder.mkdir(parents=True, exist_ok=True)
    finished, broken = [], []
    for race, setting in [] if arguments.write else arguments.heats:
        print(f"== {race.name}, {setting.label}", flush=True)
        start, path = time.monotonic(), results.path_of(folder, race, setting)
        if heat.launch(results.Options(race.name, setting.threads, **arguments.trial), setting, path):
            finished.append((race, setting, path))
        else:
            broken.append(f"{race.name}, {setting.label}: FAILED to finish")
        print(f"   {time.monotonic() - start:.0f} s\n", flush=True)
    status = max([judge(*each) for each in finished] + [FAILED if broken else PASSED])
    if not arguments.trial:
        print(*broken, *pages.publish(folder, ROOT), f"The results are kept in {folder}", sep="\n")
    else:
        print(*broken, *[f"The report is {pages.report_trial(folder)}"] if finished else [], sep="\n")
    return status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, results.BadFile) as error:
        print(f"scripts/race: {error}", file=sys.stderr)
        sys.exit(FAILED)
