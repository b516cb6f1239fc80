"""The CDK app. cdk.json runs it; docs/stack.md describes what it makes."""

import sys

from benchlab.errors import BenchlabError
from benchlab.settings import load_settings
from stacks.context import overrides_from_cdk


def main() -> None:
    settings = load_settings(overrides_from_cdk())

    # The CDK takes seconds to import, so a bad setting is refused first.
    from aws_cdk import App

    from stacks.lab_stack import LabStack

    app = App()
    LabStack(app, settings)
    app.synth()


if __name__ == "__main__":
    try:
        main()
    except BenchlabError as error:
        print(f"benchlab: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
