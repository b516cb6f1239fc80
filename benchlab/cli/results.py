"""benchlab report and compare"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from benchlab.cli.options import AsJson
from benchlab.cli.output import print_json, say, show
from benchlab.errors import BadInput

if TYPE_CHECKING:
    from benchlab.analysis.summary import Summary
    from benchlab.report.document import Document
    from benchlab.store.folder import RunFolder

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")]
AsMarkdown = Annotated[bool, typer.Option("--markdown", help="Print the tables as Markdown.")]


def report_command(
    folder: Folder,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the trials as CSV.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary and trials.")] = False,
    as_markdown: AsMarkdown = False,
) -> None:
    """Write a run's report.html again, and show its table."""
    from benchlab.report.data import trials_csv
    from benchlab.store.folder import DamagedManifest, RunFolder
    from benchlab.store.lines import trial_json

    if as_csv + as_json + as_markdown > 1:
        raise BadInput("Choose one of --csv, --json and --markdown.")
    if not as_csv:
        publish(RunFolder(folder), as_json=as_json, as_markdown=as_markdown)
        return
    try:
        run = read_summary(folder).run
        trials = [trial_json(each, run.manifest) for each in run.trials]
    except DamagedManifest:
        say(f"{folder}: run.json is damaged, so the trials are shown as they were stored.")
        trials = list(filter(None, RunFolder(folder).read_lines().values()))
    show(trials_csv(trials).rstrip("\n"))


def publish(folder: "RunFolder", *, as_json: bool, as_markdown: bool = False) -> "Summary":
    """Print the summary before writing anything, in case the disk is full."""
    from benchlab.report.data import summary_json
    from benchlab.report.html import as_html
    from benchlab.report.run import run_document
    from benchlab.store.lines import trial_json

    summary = read_summary(folder.path)
    data, document = summary_json(summary), run_document(summary)
    if as_json:
        trials = [trial_json(each, summary.manifest) for each in summary.run.trials]
        print_json({"folder": str(folder.path), **data, "trials": trials})
    elif summary.run.trials:
        _show(document, as_markdown=as_markdown)
    folder.write_json("summary.json", data)
    folder.write("report.html", as_html(document))
    say(f"\nThe report is {folder.path / 'report.html'}")
    return summary


def compare_command(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Two or more runs.")],
    as_json: AsJson = False,
    as_markdown: AsMarkdown = False,
) -> None:
    """Set runs side by side: one instance type against another, or one kernel."""
    from benchlab.report.comparison import ComparedRuns

    if len(set(folders)) < 2:
        raise BadInput("Give the folders of two or more runs. For one, use benchlab report.")
    if as_json and as_markdown:
        raise BadInput("Choose one of --json and --markdown.")
    compared = ComparedRuns({str(folder): read_summary(folder) for folder in folders})
    if as_json:
        print_json(compared.json())
    else:
        _show(compared.document(), as_markdown=as_markdown)


def read_summary(folder: Path) -> "Summary":
    from benchlab.analysis.summary import Summary
    from benchlab.store.folder import RunFolder

    run = RunFolder(folder).read()
    for damage in run.damage:
        say(f"{folder}: {damage}")
    return Summary(run)


def _show(document: "Document", *, as_markdown: bool) -> None:
    from benchlab.report import markdown, terminal

    show(markdown.as_markdown(document) if as_markdown else f"\n{terminal.as_text(document)}")
