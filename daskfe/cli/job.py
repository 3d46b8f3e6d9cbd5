"""What every command does around its own work: resources, cluster, input, output and messages."""

import hashlib
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from daskfe.cli.options import CLUSTER, READING, REPORTING, RESOURCES
from daskfe.errors import InputError


@dataclass(frozen=True)
class Invocation:
    """The words of the command that repeats a run, where they are not this process's own."""

    words: list[str]


class Job:
    """Sorts a command's options. Those that it does not know are the method's own."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = {name: value for name, value in options.items() if value is not None and value != ()}
        self.source = list(self.options.pop("source", ()))
        self.output = self.options.pop("output", None)
        self.overwrite, self.dry_run, self.quiet = (
            self.options.pop(name, False) for name in ("overwrite", "dry_run", "quiet")
        )
        self.reading, self.resources, self.cluster, self.reporting = (
            {name: self.options.pop(name) for name in names if name in self.options}
            for names in (READING, RESOURCES, CLUSTER, REPORTING)
        )
        self.inputs: list[str] = []
        if "memory" in self.resources:  # Arrow's own allocator is a little faster, and keeps 15 MB more
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")

    def say(self, *lines: str) -> None:
        if not self.quiet:
            for line in lines:
                click.echo(line)

    def target(self) -> str:
        if not self.output:
            raise click.UsageError("Missing option '-o' / '--output'.")
        return str(self.output)

    def sources(self) -> Any:
        if not self.source:
            raise click.UsageError("Missing argument 'INPUT...': a store, a file, a folder or several files.")
        return _one_or_all(self.source)

    def read(self, source: list[str] | None = None) -> Any:
        self.inputs += [*(source or self.source), *self.reading.get("samples", ())]
        return read_input(_one_or_all(source) if source else self.sources(), **self.reading)

    def read_named(self, pairs: Sequence[tuple[str, str]]) -> dict[str, Any]:
        """A name that is given several times has several files."""
        return {name: self.read([path for other, path in pairs if other == name]) for name in dict(pairs)}

    @contextmanager
    def running(self, checkpoints: Path | None = None) -> Iterator[None]:
        from daskfe.engine import DryRun, cluster, resources

        manner = {"progress": False if self.quiet else None, "dry_run": self.dry_run, "report": True}
        try:
            with resources(**self.resources | manner, checkpoints=checkpoints), cluster(**self.cluster):
                yield
        except DryRun as stop:
            click.echo(stop.plan)

    def analyse(self, compute: Callable[[], Any]) -> None:
        """Compute a result, and publish it with its report."""
        from daskfe.io.publishing import publish, redact
        from daskfe.report import write_outputs
        from daskfe.report.description import describe

        if self.dry_run:
            with self.running():
                compute()
            return
        output = self.target()
        checkpoints = _checkpoint_folder(output)
        guarded = [*self.source, *self.inputs, *self.reporting.get("gene_sets", ())]
        with (
            self.running(checkpoints),
            publish(output, overwrite=self.overwrite, marker="run.json", inputs=guarded) as folder,
        ):
            self._check_gene_sets()
            result = compute()
            guarded += self.inputs
            inputs = list(dict.fromkeys(map(redact, self.inputs)))
            notes = write_outputs(result, folder, **self.reporting, command=_command(), inputs=inputs)
        shutil.rmtree(checkpoints, ignore_errors=True)
        described = describe(result)
        described.color = self.reporting.get("color")
        cautions = described.cautions()
        self.say(*(f"Note: {note}" for note in notes if note not in cautions), described.summary())
        self.say(*(f"Caution: {caution}" for caution in cautions))
        self.say(f"Report: {redact(output).rstrip('/')}/report.html")

    def _check_gene_sets(self) -> None:
        """A file that cannot be read should stop the run before the work, not after it."""
        if "gene_sets" in self.reporting:
            from daskfe.io.gene_sets import read_gene_sets

            read_gene_sets(self.reporting["gene_sets"])


def read_input(source: Any, pseudobulk: list[str] | None = None, **reading: Any) -> Any:
    from daskfe import io

    if pseudobulk and "dims" in reading:
        raise click.UsageError("--pseudobulk names the dimensions. Leave out --dims.")
    if pseudobulk:
        return io.pseudobulk(source, pseudobulk, **reading)
    if "min_cells" in reading:
        raise click.UsageError("--min-cells belongs to --pseudobulk.")
    return io.read(source, **reading)


def _one_or_all(paths: list[str]) -> Any:
    return paths[0] if len(paths) == 1 else paths


def _checkpoint_folder(output: str) -> Path:
    """Beside the output, so that the same command finds it again."""
    if "://" in output:
        return Path(tempfile.gettempdir()) / f"daskfe-{hashlib.sha256(output.encode()).hexdigest()[:16]}"
    path = Path(output).resolve()
    return path.parent / f".{path.name}.checkpoints"


def _command() -> str:
    from daskfe.io.publishing import redact

    invocation = click.get_current_context().find_object(Invocation)
    return shlex.join(["daskfe", *map(redact, invocation.words if invocation else sys.argv[1:])])


def layer_of(result: Any, layer: str | None) -> Any:
    """One Dataset from a saved result, which may be a joint one."""
    from daskfe.errors import unknown

    layers = getattr(result, "children", None)
    if not layers:
        return result
    if layer is None:
        raise InputError(f"This is a joint result. Choose one of {', '.join(layers)} with --layer.")
    if layer not in layers:
        raise unknown("layer", layer, layers)
    return result[layer].to_dataset()
