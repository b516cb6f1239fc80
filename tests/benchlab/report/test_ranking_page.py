"""The report of a run with several servers, in a browser."""

from pathlib import Path

import pytest

pytest_plugins = ["tests.fake_aws.fixtures", "tests.benchlab.runner.rented"]
HOSTILE = "</pre><img src=x onerror=alert(1)>"


@pytest.fixture
def page_of(benchlab, rented, visit):
    def run(*words, **options):
        rented.noise = 0
        benchlab("run", "frameworks", "--on", "aws", "--rounds", "2", "--out", "out", *words)
        return visit(Path("out/report.html").absolute(), **options)

    return run


def table(page, within="main"):
    rows = page.locator(f"{within} > section", has_text="Beside the published").locator("tr")
    return {name: cells for name, *cells in (row.split("\t") for row in rows.all_inner_texts())}


def test_it_ranks_and_keeps_published_figures_under_their_own_names(page_of, rented):
    rented.rates["gnet"] = 3e5
    page = page_of(viewport={"width": 380, "height": 800})

    assert page.locator(".chart a").all_inner_texts() == ["tserve", "hyper", "gnet", "newcomer"]
    assert page.locator(".chart .reach").count() == 8
    rows = table(page)
    assert rows["hyper"] == [
        *("450,000", "540,000", "+20.0%"),
        *("481,649", "594,204", "+23.4%"),
        *("465,818", "548,694", "+17.8%"),
    ]
    assert rows["Server"][3::3] == [f"Published, {t}.xlarge untuned" for t in ("c6in", "c6gn")]
    assert {cell for name in ("tserve", "gnet", "newcomer") for cell in rows[name][3:]} == {""}
    assert rows["libreactor (not run; tserve stands in)"][3] == "767,706"
    assert rows["silverlining (not run; gnet stands in)"][3] == "465,739"
    assert page.evaluate("document.documentElement.scrollWidth") <= 380

    page.click(".chart a:text('hyper')")
    page.click("main > details[open] summary:has-text('Every step')")
    assert page.locator(".flame-frames:visible").count() == 1


def test_each_ladder_has_its_published_steps_and_a_failure_stays_text(page_of, rented):
    rented.broken, rented.failure = {("newcomer", "build-server"): ["no"]}, HOSTILE
    page = page_of("--server", "tserve,hyper,newcomer", "--steps", "boot-parameters,ena")

    assert HOSTILE in page.inner_text("main > pre")
    # Their `ena` came after `sched-fifo`, so neither it nor their total is for these steps.
    assert "Published, c6in.xlarge tuned" not in table(page)["Server"]
    assert table(page)["hyper"][3] == "481,649"
    page.click("main > .chart a:text('hyper')")
    own = table(page, "main > details[open]")
    assert (own["boot-parameters"], "ena" in own) == (["450,000", "511,877", "493,018"], False)
    page.click("main > details[open] a:text('ena')")
    assert page.locator("main > details[open] details[open]").count() == 1


def test_a_lone_stand_in_does_not_get_the_figures_of_the_original(page_of):
    rows = table(page_of("--server", "tserve"))
    assert rows["Up to"][:2] == ["tserve, c6in.xlarge", "libreactor, published on c6in.xlarge"]
    assert rows["rss-xps"] == ["1,080,000", "910,139", "1,071,204"]
