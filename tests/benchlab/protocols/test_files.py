"""The tls experiment's verdicts, tables and time."""

import re

import pytest

from benchlab.analysis.summary import Summary
from benchlab.experiments import load_experiment
from benchlab.export.selection import select
from benchlab.report.comparison import ComparedRuns
from benchlab.report.terminal import as_text
from benchlab.runner.estimate import Estimate
from tests.benchlab.made_up import answers, data_of, make_plan, page_of, text_of
from tests.benchlab.protocols.runs import cells, run_of


def sending(gbps, cores, sessions=0):
    def make(number):
        counters = {"disk_bytes_per_second": 0, "ktls_sessions": sessions, "copy_gbps": 80}
        cpu = dict.fromkeys(("process_cores", "host_cores"), cores * (1 + number / 1000))
        server = {"options": {}, "counters": counters, "cpu": cpu}
        return answers(server=server, bytes_per_second=gbps * (1 + number % 2 / 1000) * 1e9 / 8)

    return make


@pytest.fixture(scope="module")
def run():
    ladder = {
        "baseline": sending(24, 1),
        "tls": sending(8, 2),
        "ktls": sending(12, 2, sessions=256),
    }
    return run_of("tls", ladder, link_gbps=25)


@pytest.fixture(scope="module")
def plain():
    ladder = {"baseline": sending(24, 1), "gro": sending(24, 0.8), "bbr": sending(12, 0.2)}
    return run_of("tls", ladder, link_gbps=25)


def steps_of(run):
    return {step["name"]: step for step in data_of(run)["steps"]}


def test_a_gain_is_in_gbps_for_each_server_core(run):
    steps = steps_of(run)
    assert (steps["ktls"]["verdict"], steps["ktls"]["gain"]) == ("gain", pytest.approx(0.5))
    assert steps["tls"]["gain"] == pytest.approx(4 / 24 - 1)
    assert steps["tls"]["condition"]


def test_a_full_link_does_not_hide_a_saving(plain):
    steps = steps_of(plain)
    assert (steps["gro"]["verdict"], steps["gro"]["gain"]) == ("gain", pytest.approx(0.25))


def test_a_cheaper_byte_at_a_lower_rate_is_no_gain(plain):
    steps = steps_of(plain)
    assert steps["bbr"]["gain"] == pytest.approx(1)
    assert steps["bbr"]["rate_gain"] == pytest.approx(-0.5)
    assert steps["bbr"]["verdict"] == "trade-off"
    assert data_of(plain)["best"]["name"] == "gro"


def test_gbps_stand_beside_the_link_and_the_memory_ceiling(run):
    table = cells(run, "The link and memory")
    wanted = ("Of the link", "Of the ceiling", "kTLS sessions", "Held back")
    assert [table["baseline"][key] for key in wanted] == [
        "96.1%",
        "30.0%",
        "0",
        "the link was full",
    ]
    assert [table["ktls"][key] for key in wanted] == ["48.0%", "15.0%", "256", ""]

    for text in (text_of(run), page_of(run)):
        assert "≥24" in text
        assert "Req/s" not in text


def test_a_comparison_is_in_gbps_and_marks_a_full_link(run, plain):
    text = as_text(ComparedRuns({"a": Summary(run), "b": Summary(plain)}).document())
    assert re.search(r"Gbps +\[1\] +\[2\]\nbaseline +≥24 +≥24", text)
    assert "Requests per second" not in text


def test_an_export_of_ktls_says_what_else_it_takes(run):
    assert "modprobe tls" in "".join(select(Summary(run), "ktls", []).messages)
    assert "modprobe tls" not in "".join(select(Summary(run), "tls", []).messages)


def test_cold_content_is_allowed_its_time():
    def allowed(steps):
        found = Estimate(make_plan(load_experiment("tls"), steps=steps)).from_the_start()
        return {term.what: term.seconds_each for term in found}

    hot, cold = allowed(["tls"]), allowed(["cold"])
    assert (hot["preparation"], cold["preparation"]) == (5, 120)
    assert cold["trials"] == pytest.approx(hot["trials"] + 14 / 3, abs=0.01)
