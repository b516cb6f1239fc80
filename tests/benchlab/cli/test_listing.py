import json

import pytest
from typer.testing import CliRunner

from benchlab.catalog import host_catalog
from benchlab.cli import app


def listed(kind):
    result = CliRunner().invoke(app, ["list", kind, "--json"])
    return {each["name"]: each["description"] for each in json.loads(result.stdout)}


@pytest.mark.parametrize(("kind", "name"), [("servers", "tserve"), ("experiments", "http")])
def test_lists_the_built_in_ones(kind, name):
    assert listed(kind)[name] in CliRunner().invoke(app, ["list", kind]).stdout


def test_every_tuning_in_use_is_listed_with_a_description():
    tunings = listed("tunings")

    assert all(tunings.values())
    for configuration in host_catalog()["configurations"].values():
        for name in configuration["tunings"]:
            assert name in tunings or f"{name.partition('.')[0]}.*" in tunings
