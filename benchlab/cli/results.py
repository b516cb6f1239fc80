"""benchlab report, compare and export"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from benchlab.cli.measuring import comma_separated
from benchlab.cli.options import AsJson
from benchlab.cli.output import print_json, say, show
from benchlab.errors import BadInput, BenchlabError

if TYPE_CHECKING:
    from benchlab.run.folder import Run, RunFolder

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")]


class Format(StrEnum):
    sh = "sh"
    tuned = "tuned"
    cloud_init = "cloud-init"


def report_command(
    folder: Folder,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the trials as CSV.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary and trials.")] = False,
) -> None:
    """Write a run's report.html again, and show its table."""
    from benchlab.report.trials import trials_csv
    from benchlab.run.folder import RunFolder

    if as_csv and as_json:
        raise BadInput("Choose one of --csv and --json.")
    if as_csv:
        show(trials_csv(_read(folder).trials).rstrip("\n"))
    else:
        with _naming_damage(folder):
            publish(RunFolder(folder), as_json=as_json)


def publish(folder: "RunFolder", *, as_json: bool) -> dict[str, Any]:
    """Prints the summary before it writes anything, in case the disk is full."""
    from benchlab.report.kinds import kind_of

    run = _read(folder.path)
    kind = kind_of(run)
    summary = kind.summarize(run.about, run.trials)
    if as_json:
        print_json({"folder": str(folder.path), **summary, "trials": run.trials})
    elif run.trials:
        show(kind.text(run.about, summary))
    folder.write_json("summary.json", summary)
    folder.write("report.html", kind.page(run, summary))
    say(f"\nThe report is {folder.path / 'report.html'}")
    return summary


def compare_command(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Two or more runs.")],
    as_json: AsJson = False,
) -> None:
    """Set runs side by side: one instance type against another, or one kernel."""
    from benchlab.comparison import compare
    from benchlab.comparison.terminal import comparison_text

    if len(set(folders)) < 2:
        raise BadInput("Give the folders of two or more runs. For one, use benchlab report.")
    with _naming_damage(*folders):
        compared = compare({str(folder): _read_steps(folder, "compare") for folder in folders})
        if as_json:
            print_json(compared)
        else:
            show(comparison_text(compared))


def export_command(
    folder: Folder,
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.sh,
    server: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose, if the run has several.")
    ] = None,
    configuration: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which one. [default: the best]")
    ] = None,
    include: Annotated[
        list[str] | None, typer.Option(metavar="A,B|all", help="Keep these risky steps in.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the files here, not print them.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a measured configuration for use elsewhere."""
    from benchlab.export.cloud_init import cloud_init_files
    from benchlab.export.selection import select
    from benchlab.export.shell import shell_files
    from benchlab.export.tuned import tuned_files

    writers = {
        Format.sh: shell_files,
        Format.tuned: tuned_files,
        Format.cloud_init: cloud_init_files,
    }
    kept = comma_separated("--include", include) if include else []
    if (run := _read_steps(folder, "export")).is_sweep:
        raise BadInput(
            f"{folder} is a bypass run, whose library and second interface are for the lab alone.\n"
            "For the kernel's tunings, export a run of http with --server nginx."
        )
    with _naming_damage(folder):
        selection = select(run, configuration, kept, server)
        files = writers[form](selection)
    if out:
        _write(out, files)
    if as_json:
        print_json(
            {
                "configuration": selection.name,
                "tunings": selection.tunings,
                "left_out": selection.left_out,
                "files": files,
            }
        )
    elif not out:
        first, *others = files
        show(files[first].rstrip("\n"))
        if others:
            say(f"{first} needs {', '.join(others)} beside it. --out DIR writes them all.")
    for doubt in selection.doubts:
        say(doubt)
    if selection.left_out:
        names = ",".join(selection.left_out)
        say(f"This differs from what was measured. To have it exactly: --include {names}")


@contextmanager
def _naming_damage(*folders: Path) -> Iterator[None]:
    """Reading checks a folder's outline. What is missing further in shows when it is used."""
    from jinja2 import UndefinedError

    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, UndefinedError) as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise BadInput(
            f"{' or '.join(map(str, folders))} is damaged ({cause}).\n"
            "Restore its run.json. benchlab report --csv still prints the trials."
        ) from None


def _read(folder: Path) -> "Run":
    from benchlab.run.folder import RunFolder

    run = RunFolder(folder).read()
    for damage in run.damage:
        say(f"{folder}: {damage}")
    return run


def _read_steps(folder: Path, command: str) -> "Run":
    run = _read(folder)
    if run.is_capacity_search:
        raise BadInput(f"{folder} is a capacity search. Give {command} a folder from benchlab run.")
    return run


def _write(folder: Path, files: dict[str, str]) -> None:
    if taken := [name for name in files if (folder / name).exists()]:
        raise BadInput(
            f"{folder / taken[0]} is already there.\nRemove it, or choose another --out."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8", newline="")
            (folder / name).chmod(0o755 if name.endswith(".sh") else 0o644)
            say(f"Wrote {folder / name}")
    except OSError as error:
        raise BenchlabError(f"Could not write in {folder}: {error.strerror}.") from None
