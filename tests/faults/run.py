"""Plant each fault of planted/*.toml in a copy of the package, and see that the ledger catches it.

    python tests/faults/run.py [WORDS]     # only the faults whose file or name has these words

Each fault is [what it is, the text to replace, its replacement], under its file's name. `suspects`
is a pattern for the ids of the claims to try first, which only saves time.

A fault is caught when a claim's evidence comes out against its verdict. Evidence that merely
crashes does not count.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]


class Fault(NamedTuple):
    file: str
    suspects: str
    name: str
    old: str
    new: str


def planted():
    return [
        Fault(file, entry["suspects"], *fault)
        for path in sorted(ROOT.glob("tests/faults/planted/*.toml"))
        for file, entry in tomllib.loads(path.read_text(encoding="utf-8")).items()
        for fault in entry["faults"]
    ]


def plant(fault, folder):
    """Write the package, with the fault, into `folder`."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    for package, source in project["tool"]["setuptools"]["package-dir"].items():
        shutil.copytree(ROOT / source, folder.joinpath(*package.split(".")))
    path = folder / "ocerl" / fault.file
    text = path.read_text(encoding="utf-8")
    assert text.count(fault.old) == 1, f"{fault.file} must hold {fault.old!r} once"
    path.write_text(text.replace(fault.old, fault.new), encoding="utf-8")


def first_objection(suspects):
    """The id of the first claim whose evidence fails in the importable package, or nothing."""
    from ocerl.verify.claim import USUAL
    from ocerl.verify.ledger import ledger

    for claim in sorted(ledger().values(), key=lambda claim: not re.search(suspects, claim.id)):
        for evidence in claim.evidence:
            try:
                if not evidence.run(USUAL).ok:
                    return claim.id
            except Exception:
                continue
    return ""


def trial(fault):
    with tempfile.TemporaryDirectory() as folder:
        plant(fault, Path(folder))
        command = [sys.executable, "-W", "ignore", __file__, "--probe", fault.suspects]
        settings = {**os.environ, "PYTHONPATH": folder, "OMP_NUM_THREADS": "1"}
        return subprocess.check_output(command, env=settings, cwd=folder, text=True).strip()


def main(words):
    if objection := trial(planted()[0]._replace(new=planted()[0].old)):
        sys.exit(f"{objection} fails with no fault planted; mend that first")
    chosen = [f for f in planted() if not words or any(w in f.file + f.name for w in words)]
    survivors = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for fault, claim in zip(chosen, pool.map(trial, chosen), strict=True):
            print(f"{fault.name:55} {f'caught by {claim}' if claim else 'SURVIVED'}", flush=True)
            survivors += not claim
    print(f"{len(chosen) - survivors} of {len(chosen)} planted faults were caught")
    sys.exit(survivors > 0)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--probe"]:
        print(first_objection(sys.argv[2]))
    else:
        main(sys.argv[1:])
