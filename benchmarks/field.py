"""How common RL libraries survive a crash: `python benchmarks/field.py`.

It prints the table, from the histories in `tests/field`, as today's checks judge them. With
`--run STACK` it first runs the drivers of that file of `constraints/`, which must be installed,
and stores each whose runs agree with its truth. It exits 1 if one does not.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).absolute().parents[1]))

from tests.field import recorded
from tests.field.cases import Case, Library, libraries, outcome_of

HEADS = [
    "library",
    "a resume loses",
    "after a kill in a save",
    "crash points survived",
    "pre-emption",
    "a lost worker",
    "identical",
]


def agrees(library: Library, case: Case, folder: Path) -> bool:
    began = time.monotonic()
    report = case.explore(folder) if case is library.case[0] else case.check(folder)
    errors = [f"{run['name']}: {error}" for run in report["runs"] for error in case.errors_in(run)]
    left_out = report.get("exploration", {}).get("left_out")
    errors += [f"the budget left out {', '.join(left_out)}"] if left_out else []
    took = f"{len(report['runs'])} runs in {time.monotonic() - began:.0f} s"
    print(f"{library.title}, {case.name}: {took}", *errors, sep="\n  ", file=sys.stderr, flush=True)
    if not errors:
        recorded.store(library, case, report, folder)
    return not errors


def loses(run: dict) -> str:
    if outcome_of(run) == "from scratch":
        return "everything"
    return ", ".join(f"`{part['name']}`" for part in run["lost"]) or "nothing"


def in_a_save(run: dict) -> str:
    words = {"crashed": "cannot start again", "recovered": "resumes", "regressed": "resumes"}
    return words.get(outcome_of(run), outcome_of(run))


def on_notice(run: dict) -> str:
    return "saves" if run["preemption"]["saved"] else "does not save"


def without_a_worker(run: dict) -> str:
    if any(check.get("launches", 1) > 1 for check in run["checks"]):
        return "ends the job"
    return "is replaced" if run["verdict"] == "recovered" else run["verdict"]


def identical(run: dict) -> str:
    return {True: "yes", False: "no", None: "not seen"}[run["identical"]]


def row(library: Library) -> list[str]:
    documented = library.case[0]
    runs, crashes = recorded.read(library, documented)
    return [
        f"{library.title} {library.version}, {documented.name}",
        loses(runs["driver-killed"]),
        in_a_save(runs["killed-in-save"]),
        f"{crashes['survived']} of {crashes['tried']}" if crashes["tried"] else "not tried",
        on_notice(runs["pre-empted"]),
        without_a_worker(runs["runner-killed"]) if library.has_workers else "no workers",
        identical(runs["driver-killed"]),
    ]


def print_table(chosen: list[Library]) -> None:
    print("|", " | ".join(HEADS), "|\n" + "|---" * len(HEADS) + "|")
    for library in chosen:
        print("|", " | ".join(row(library)), "|")
    print()
    for library in chosen:
        if library.note:
            print(f"- **{library.title}.** {library.note}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"only these of: {', '.join(libraries())}")
    parser.add_argument("--run", metavar="STACK")
    parser.add_argument("--out", type=Path, help="keep the runs' folders here")
    options = parser.parse_args()
    chosen = [libraries()[name] for name in options.names or libraries()]
    results = []
    with tempfile.TemporaryDirectory() as temporary:
        out = (options.out or Path(temporary)).absolute()
        for library in (each for each in chosen if each.stack == options.run):
            if reason := library.lack():
                sys.exit(reason)
            folders = (out / f"{library.package}-{n}" for n in range(len(library.case)))
            results += [agrees(library, *pair) for pair in zip(library.case, folders)]
    print_table(chosen)
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
