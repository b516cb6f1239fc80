import pytest

from benchlab.designs.ladder import Ends
from benchlab.errors import BadInput
from benchlab.experiments import load_experiment
from benchlab.runner.manifest import link_of
from benchlab.runner.merge import merge_replies
from benchlab.seam import CloudDetails
from tests.benchlab.made_up import data_of, line, make_plan, page_of, stored_run, text_of
from tests.benchlab.protocols.runs import cells, run_of, section, udp_answers

LADDER = {
    "baseline": lambda n: udp_answers(200_000, busy=(1, 1, 0.02, 0)),
    "all-cores": lambda n: udp_answers(15_000, lost=25_000, dropped={"socket_receive": 25_000}),
    "reuseport": lambda n: udp_answers(7_500_000, lost=0),
    "pinning": lambda n: udp_answers(7_500_000 + n, lost=375_000 * (n == 1)),
}


@pytest.fixture(scope="module")
def run():
    return run_of("udp", LADDER)


def test_loss_is_a_result_and_a_refusal_is_a_fault():
    udp = make_plan(load_experiment("udp"))
    lossy = line(udp_answers(1000, lost=5000), udp)
    assert (lossy["valid"], lossy["datagrams"]["lost"], lossy["warnings"]) == (True, 5000, [])
    assert not line(udp_answers(1000, errors={"connect": 1}), udp)["valid"]
    assert line(udp_answers(0, lost=5000), udp)["reasons"] == ["no request completed"]


def test_the_links_limit_is_the_published_one_and_caps_a_verdict(run):
    summary = data_of(run)
    assert "7,530,120 transactions per second" in text_of(run)
    assert cells(run, "loss")["reuseport"]["Of the link"] == "99.6%"
    verdicts = {step["name"]: (step["verdict"], step["reason"]) for step in summary["steps"]}
    assert verdicts["reuseport"] == ("gain", None)
    assert verdicts["pinning"] == (
        "inconclusive",
        "a limit may have caused this: the link was full",
    )


def test_loss_is_pooled_and_set_beside_the_place_that_dropped_it(run):
    rows = cells(run, "loss")
    assert (rows["baseline"]["Lost"], rows["baseline"]["Dropped at"]) == ("0", "")
    assert rows["all-cores"]["Lost"] == "25.0%"
    assert rows["all-cores"]["Dropped at"] == "server's socket buffer 25.0%"
    assert rows["pinning"]["Dropped at"] == "no counter (a firewall or the network) 0.20%"


def test_idle_cores_can_be_seen(run):
    rows = cells(run, "Spread")
    wanted = {"Queues receiving": "2 of 4", "Idle CPUs": "2 of 4", "Fullest CPU": "49.5%"}
    assert wanted.items() <= rows["baseline"].items()
    assert rows["all-cores"]["Saturated CPUs"] == "4 of 4"
    time = section(run, "Spread").blocks[1].rows["baseline"]["Time by CPU"]
    assert [round(bar.height, 2) for bar in time] == [1, 1, 0.02, 0]
    assert "<title>CPU 2: 2.0%, 1.0% in softirq</title>" in page_of(run)


def test_the_counts_of_several_clients_add_up():
    each = udp_answers(100, lost=7)["client"]
    merged = merge_replies([each, each], shares_machine=False)
    wanted = {"size": 100, "sent": 1014, "answered": 1000, "lost": 14}
    assert wanted.items() <= dict(merged.load.datagrams).items()


def rental(server, client, clients=1):
    return CloudDetails("here", server, client, None, "", None, str, clients)


def test_the_link_is_that_of_the_slower_end():
    assert dict(link_of(rental("c5n.18xlarge", "c5n.9xlarge"), {})) == {
        "gbps": 50,
        "source": "EC2's figure for c5n.9xlarge",
    }
    assert link_of(rental("c5n.18xlarge", "c5n.9xlarge", 3), {}).gbps == 100
    assert "only in bursts" in link_of(rental("c5n.xlarge", "c5n.9xlarge"), {}).source
    assert link_of(rental("z9.large", "c5n.9xlarge"), {}) is None

    def facts(**speeds):
        host = stored_run().manifest.hosts["server"]
        cards = {name: host.interface.having(megabits=speed) for name, speed in speeds.items()}
        return {name: host.having(interface=card) for name, card in cards.items()}

    assert link_of(None, facts(server=25_000, client=10_000, client2=10_000)).gbps == 20
    assert link_of(None, facts(server=25_000, client=None)) is None


def test_a_server_must_speak_the_experiments_protocol():
    with pytest.raises(BadInput, match=r"protocol is udp, and nginx's is http\.\nBuilt in: techo"):
        make_plan(load_experiment("udp").for_server("nginx"))
    with pytest.raises(BadInput, match="protocol is http, and techo's is udp"):
        make_plan(load_experiment("http").for_server("techo"))
    assert len(Ends.plan_for(load_experiment("frameworks")).server_names) == 12
