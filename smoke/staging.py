"""The folder that taskcat runs in. It uploads the whole of it."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from aws_cdk import App, Aws, CfnParameter, CliCredentialsStackSynthesizer

from smoke.self_deletion import let_it_delete_itself
from smoke.suite import CONFIG, Suite
from stacks.lab_stack import LINT_CONFIG, LabStack


def smoke_stack(app: App, suite: Suite, preset: str) -> LabStack:
    """It needs no bootstrap: the source bundle is in taskcat's bucket."""
    synthesizer = CliCredentialsStackSynthesizer(
        file_assets_bucket_name="${AssetBucket}",
        bucket_prefix=f"{suite.config['project']['name']}/assets/",
    )
    stack = LabStack(app, suite.settings(preset), synthesizer)
    CfnParameter(stack, "AssetBucket", description="The bucket that taskcat uploads this to")
    # CloudFormation cuts a role's name short, so its path says whose it is.
    let_it_delete_itself(stack, role_path=f"/{suite.prefix}/{Aws.REGION}/")
    return stack


def stage(suite: Suite, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / CONFIG.name).write_text(yaml.safe_dump(suite.named_config(), sort_keys=False))
    # taskcat's linter does not read this from the templates.
    (folder / ".cfnlintrc").write_text(yaml.safe_dump(LINT_CONFIG))
    with TemporaryDirectory(prefix="benchlab-smoke-") as scratch:
        app = App(outdir=scratch)
        stacks = {preset: smoke_stack(app, suite, preset) for preset in suite.config["tests"]}
        app.synth()
        for preset, stack in stacks.items():
            template = suite.config["tests"][preset]["template"]
            _copy(Path(scratch, stack.template_file), folder / template)
            assets = json.loads(Path(scratch, f"{stack.artifact_id}.assets.json").read_bytes())
            for asset in assets["files"].values():
                if (source := asset["source"]["path"]) != stack.template_file:
                    (destination,) = asset["destinations"].values()
                    # taskcat puts the project's name before each path.
                    _copy(Path(scratch, source), folder / destination["objectKey"].split("/", 1)[1])


def _copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)
