import json

import pytest

from bench.comparison import CONTROL, Comparison
from bench.figures import Figure, Section, Target
from bench.link import Traffic, parse_traffic
from bench.ratios import Slice, paired_ratio
from bench.report import as_json, as_markdown, number
from bench.workload import JSON
from benchlab.errors import BenchlabError


def slices(*rates):
    """The server takes one CPU-second, and the client a time that cancels the rate."""
    return [Slice(rate, 2 * rate, server_ns=10**9, client_ns=rate) for rate in rates]


def test_a_ratio_is_the_median_of_pairs_and_not_the_ratio_of_medians():
    assert paired_ratio(slices(200, 20, 30), slices(100, 10, 100), "server") == 2


def test_a_ratio_counts_only_its_own_sides_time():
    assert paired_ratio(slices(200), slices(100), "client") == 1


def test_slices_without_a_partner_are_refused():
    with pytest.raises(ValueError, match="shorter"):
        paired_ratio(slices(1, 2), slices(1), "server")


@pytest.mark.parametrize(
    ("repeats", "target", "verdict"),
    [
        ([0.5, 0.97, 0.98], Target(least=0.97), "met"),
        ([0.96, 0.9699, 2], Target(least=0.97), "MISSED"),
        ([0], Target(most=0), "met"),
        ([1e-6], Target(most=0), "MISSED"),
        ([1.03], Target(0.98, 1.02), "MISSED"),
        ([1], None, ""),
        ([], Target(least=1), "not measured"),
    ],
)
def test_the_verdict_is_on_the_median_of_the_repeats(repeats, target, verdict):
    assert Figure("a", "b", repeats, target).verdict == verdict


def test_a_small_count_is_not_shown_as_none():
    assert [number(each) for each in (0, 2e-5, 0.03, 1941.4)] == ["0", "2.0e-05", "0.030", "1,941"]


@pytest.fixture
def section():
    repeats = [
        {"ours": slices(rate), "floor": slices(160), CONTROL: slices(160), "peer": slices(100)}
        for rate in (150, 140, 155)
    ]
    result = Comparison("server", repeats, {"other": "No compiler.\nInstall one."})
    figures = [
        result.ratio("ours", "peer", least=1.7, floor="floor"),
        result.ratio("ours", "other", least=1, floor="floor"),
        result.control("floor"),
        result.rate("ours"),
        result.rate("other"),
    ]
    return result.section("Servers", figures)


def test_the_table_explains_a_miss_by_the_floor_and_names_a_missing_peer(section: Section):
    assert as_markdown({"Kernel": "Linux"}, {"servers": section}).splitlines() == [
        "- Kernel: Linux",
        "",
        "### Servers",
        "",
        "| Program | Figure | Measured | Spread | Target | Verdict | Note |",
        "|---|---|--:|--:|---|---|---|",
        "| ours | against peer | 1.500 | 1.400 to 1.550 | at least 1.7 | MISSED | floor: 1.600 |",
        "| ours | against other |  |  | at least 1 | not measured | other is missing |",
        "| A/A control | against floor | 1.000 | 1.000 to 1.000 | 0.98 to 1.02 | met |  |",
        "| ours | requests per CPU-second | 150 | 140 to 155 |  |  |  |",
        "| other | requests per CPU-second |  |  |  | not measured "
        "| missing. No compiler. Install one. |",
    ]


def test_json_holds_the_verdicts_and_every_slice(section: Section):
    part = json.loads(json.dumps(as_json({}, {"servers": section})))["parts"]["servers"]
    assert (part["figures"][0]["value"], part["figures"][0]["verdict"]) == (1.5, "MISSED")
    assert [repeat[0]["requests"] for repeat in part["slices"]["ours"]] == [150, 140, 155]
    assert part["packets_per_request"]["ours"] == [2, 2, 2]


def test_acknowledgements_are_not_payload():
    table = "    lo: 9 9 0 0 0 0 0 0 9 9 0 0 0 0 0 0\n  lab0: 298 3 0 0 0 0 0 0 116 1 0 0 0 0 0 0\n"
    assert parse_traffic(table) == Traffic(payload_to_server=100, payload_to_client=50, packets=4)


@pytest.mark.parametrize(
    ("right", "wrong"), [("200", "404"), ("World", "Wor1d"), ("Date", "Data"), (": 27", ": 270")]
)
def test_a_wrong_reply_is_refused(right, wrong):
    head = "HTTP/1.1 200 OK\r\nServer: s\r\nDate: d\r\nContent-Type: t\r\nContent-Length: 27"
    reply = f"{head}\r\n\r\n{JSON.body}"
    JSON.check_reply("peer", reply)
    with pytest.raises(BenchlabError, match="peer gave a wrong reply"):
        JSON.check_reply("peer", reply.replace(right, wrong))
