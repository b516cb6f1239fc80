"""Synthesizes the stack in this process, which needs no cdk command, credentials or network."""

import json
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from aws_cdk import App

from benchlab.settings import Settings
from stacks.lab_stack import LabStack


@dataclass(frozen=True)
class Synthesized:
    template: dict
    bundle: Path
    """The asset file that `cdk deploy` would upload."""

    def resources(self, kind: str) -> dict[str, dict]:
        return {id_: r for id_, r in self.template["Resources"].items() if r["Type"] == kind}

    def of_host(self, role: str, kind: str = "AWS::EC2::Instance") -> tuple[str, dict]:
        """The logical id and body of the `server`'s or the `client`'s one resource of a type."""
        (found,) = (i for i in self.resources(kind).items() if i[0].startswith(role.title()))
        return found


def synthesize(**settings) -> Synthesized:
    app = App(outdir=tempfile.mkdtemp(dir=_scratch().name))
    stack = LabStack(app, Settings(**settings))
    assembly = Path(app.synth().directory)
    assets = json.loads((assembly / f"{stack.artifact_id}.assets.json").read_text())
    sources = {asset["source"]["path"] for asset in assets["files"].values()}
    (bundle,) = sources - {stack.template_file}
    return Synthesized(json.loads((assembly / stack.template_file).read_text()), assembly / bundle)


@cache
def _scratch() -> tempfile.TemporaryDirectory:
    """Removed when the process ends."""
    return tempfile.TemporaryDirectory(prefix="benchlab-synthesis-")
