"""Every method, on a small and a large store, through Python, the command and worker processes."""

import sys
import tempfile
import timeit
from pathlib import Path

from harness import as_process, counts_like, extent, measure, seconds, table

import daskfe

SHAPES = [(3000, 14, 3), (45_000, 90, 7)]
# name: (function, its options, the command's words)
WORK = {
    "select": ("select", {"by": "group"}, "select --by group"),
    "select, by decomposition": (
        "select",
        {"by": "group", "method": "decomposition"},
        "select --by group --method decomposition",
    ),
    "hosvd": ("hosvd", {}, "decompose"),
    "tucker": ("tucker", {}, "decompose --method tucker"),
    "cp": ("cp", {"rank": 5}, "decompose --method cp --rank 5"),
    "explore": ("explore", {}, "explore"),
    "cocluster": ("cocluster", {}, "cocluster"),
    "biplot, 50 genes an axis": ("biplot", {"nonzero": 50}, "biplot --nonzero 50"),
}


def in_python(name, path):
    function, options, _ = WORK[name]
    return lambda: getattr(daskfe, function)(daskfe.open(path), **options) and None


def as_command(name, path):
    words = [*WORK[name][2].split(), path, "-o", path.with_suffix(".out"), "--overwrite", "--quiet"]
    return as_process(sys.executable, "-m", "daskfe", *words)


def main(names):
    times = {name: [] for name in names}
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            daskfe.ingest(counts_like(shape, seed=5), path := Path(folder, "counts.zarr"))
            for name, own in times.items():
                own += [measure(each, name, path, patience=1).seconds for each in (in_python, as_command)]
            with daskfe.resources(workers=2), daskfe.cluster(processes=True):
                for name, own in times.items():
                    own.append(min(timeit.repeat(in_python(name, path), number=1, repeat=2)))
    heads = [head for shape in SHAPES for head in (f"{extent(shape)}: Python", "Command", "Workers")]
    row = table("Counts in a store", *heads)
    for name, own in times.items():
        row(name, *map(seconds, own))


if __name__ == "__main__":
    main(sys.argv[1:] or WORK)
