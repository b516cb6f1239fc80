"""benchlab export"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from benchlab.cli.measuring import comma_separated
from benchlab.cli.options import AsJson
from benchlab.cli.output import print_json, say, show
from benchlab.cli.results import Folder, read_summary
from benchlab.errors import BadInput, BenchlabError


class Format(StrEnum):
    sh = "sh"
    tuned = "tuned"
    cloud_init = "cloud-init"


def export_command(
    folder: Folder,
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.sh,
    server: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose, if the run has several.")
    ] = None,
    configuration: Annotated[
        str | None, typer.Option(metavar="NAME", help="Export this one, and not only what helped.")
    ] = None,
    include: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B|all", help="Keep these steps in, even if risky or no gain."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the files here, not print them.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the tunings that were shown to help, for use elsewhere."""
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
    summary = read_summary(folder)
    if summary.capacities:
        raise BadInput(f"{folder} is a capacity search. Give export a folder from benchlab run.")
    if summary.manifest.data_address:
        raise BadInput(
            f"{folder} is a bypass run, whose library and second interface are for the lab alone.\n"
            "For the kernel's tunings, export a run of http with --server nginx."
        )
    selection = select(summary, configuration, kept, server)
    files = writers[form](selection) if selection.tunings else {}
    if out and files:
        _write(out, files)
    if as_json:
        print_json(
            {
                "change_nothing": not files,
                "configuration": selection.name,
                "tunings": selection.tunings,
                "options": selection.options,
                "left_out": selection.left_out,
                "messages": selection.messages,
                "files": files,
            }
        )
    elif files and not out:
        first, *others = files
        show(files[first].rstrip("\n"))
        if others:
            say(f"{first} needs {', '.join(others)} beside it. --out DIR writes them all.")
    for message in selection.messages:
        say(message)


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
