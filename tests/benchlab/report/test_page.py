import random
import re
import sys
from dataclasses import replace

import pytest

from agent import flame
from agent.profile import SAMPLES
from benchlab.experiments import load_experiment
from benchlab.model.run import Run
from benchlab.store.folder import RunFolder
from tests.benchlab.made_up import answers, make_plan, manifest_for, page_of, stored_run, trial
from tests.benchlab.stored import copy_of_run

STORED = stored_run()
ODD = "</script><img src=x onerror=alert(1)>{{7*7}}\"'&amp"


def whole_ladder(rounds, **options):
    plan, dice = make_plan(load_experiment("http"), rounds=rounds, **options), random.Random(1)
    trials = [
        trial(answers(dice.uniform(1e5, 2e5)), number, each.name)
        for number in range(1, rounds + 1)
        for each in plan.variants
    ]
    return Run(manifest_for(plan), trials)


@pytest.fixture
def report(visit, tmp_path):
    def opened(run=STORED, **options):
        (tmp_path / "report.html").write_text(page_of(run), encoding="utf-8")
        return visit(tmp_path / "report.html", **options)

    return opened


def test_a_flame_graph_zooms_searches_and_shows_the_difference_with_no_network(report):
    page = report()
    page.click(".chart a:text('netfilter')")
    graph = page.locator("details[open] .flame")
    frame = graph.locator(".flame-frames div", has_text=re.compile("^tcp_write_xmit$")).first
    whole = graph.bounding_box()["width"]
    assert frame.bounding_box()["width"] < 0.95 * whole

    frame.click()
    assert frame.bounding_box()["width"] == pytest.approx(whole)
    graph.get_by_text("Zoom out").click()
    assert frame.bounding_box()["width"] < 0.95 * whole

    def red_over_blue(element):
        red, _, blue = re.findall(r"\d+", element.evaluate("it => it.style.background"))[:3]
        return int(red) - int(blue)

    assert red_over_blue(frame) > 0 > red_over_blue(graph.get_by_text("tserve", exact=True))

    graph.get_by_label("Search frames").fill("NF_HOOK_slow")
    shares = re.fullmatch(r"Matched: (.*) before, (.*) after", graph.locator("p").inner_text())
    evidence = page.locator("details[open] tr", has_text="nf_hook_slow").first.locator("td")
    assert list(shares.groups()) == evidence.all_inner_texts()
    assert graph.locator(".match").count() == 0
    graph.get_by_role("button", name="Difference").click()
    assert red_over_blue(graph.locator(".match").first) < 0


def test_it_fits_a_phone_follows_the_theme_and_prints_everything(report):
    backgrounds = set()
    for scheme in ("light", "dark"):
        page = report(viewport={"width": 360, "height": 700}, color_scheme=scheme)
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator("details:not([open])").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    page.emulate_media(media="print")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert len(backgrounds) == 2


def test_text_from_users_and_hosts_stays_text(report, tmp_path):
    def edit(about, trials):
        about["experiment"] |= {"name": ODD, "description": ODD, "source": ODD}
        about["experiment"]["steps"][0] |= {"description": ODD, "risk": ODD}
        about["hosts"]["server"]["os"], about["commands"] = ODD, [ODD]
        trials[0] |= {"valid": False, "transient": False, "reasons": [ODD]}

    run = RunFolder(copy_of_run(tmp_path / "run", edit)).read()

    page = report(replace(run, profiles=run.profiles | {"baseline": f"{ODD};{ODD} 5\n"}))

    assert page.locator("img").count() == 0
    assert page.locator("body").text_content().count(ODD) >= 10
    assert f"Rejected: {ODD}" in page.locator("tr.rejected").text_content()


def test_the_graph_that_a_host_makes_by_hand_opens_too(visit, tmp_path):
    (tmp_path / "flame.html").write_text(flame.page(STORED.profiles["baseline"]))
    assert visit(tmp_path / "flame.html").get_by_text("tcp_write_xmit").count() > 0


def test_it_says_why_a_flame_graph_is_missing():
    refused = replace(
        STORED, manifest=STORED.manifest.having(no_profiles="perf is shy"), profiles={}
    )
    assert "No flame graphs: perf is shy." in page_of(refused)
    failed = replace(STORED, profiles={}, failed_profiles={"netfilter": "it crashed"})
    assert "No flame graph: it crashed." in page_of(failed)


@pytest.mark.parametrize("options", [{}, {"ablate": True}, {"steps": []}])
@pytest.mark.parametrize("kept", [0, 1, 20])
def test_any_part_of_any_run_has_a_report(options, kept):
    run = whole_ladder(8, **options)
    assert "To repeat it" in page_of(replace(run, trials=run.trials[:kept]))


def test_ten_times_the_trials_are_at_most_ten_times_the_work():
    def calls(run):
        made = []
        sys.setprofile(lambda *_: made.append(None))
        try:
            page_of(run)
        finally:
            sys.setprofile(None)
        return len(made)

    usual, large = whole_ladder(8), whole_ladder(80)
    page_of(usual)
    assert calls(large) <= 10 * calls(usual)


def test_a_full_report_is_under_five_megabytes_even_if_no_two_samples_match():
    run, dice = whole_ladder(8), random.Random(1)
    real = [line.rpartition(" ")[0] for line in STORED.profiles["baseline"].splitlines()]
    stacks = sorted(
        f"{dice.choice(real)};leaf_{dice.getrandbits(32):x} 1\n" for _ in range(SAMPLES)
    )
    profiles = {each.id: "".join(stacks) for each in run.manifest.variants}
    assert len(page_of(replace(run, profiles=profiles)).encode()) < 5_000_000
