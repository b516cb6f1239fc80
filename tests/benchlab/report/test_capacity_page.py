from dataclasses import replace

import pytest

from benchlab.store.folder import RunFolder
from tests.benchlab.made_up import page_of

pytest_plugins = ["tests.fake_aws.fixtures", "tests.benchlab.capacity.fixtures"]


def boxes(elements):
    return elements.evaluate_all("all => all.map(it => it.getBoundingClientRect().toJSON())")


def centres(elements):
    return [(b["x"] + b["width"] / 2, b["y"] + b["height"] / 2) for b in boxes(elements)]


@pytest.mark.parametrize(("width", "scheme"), [(1100, "light"), (360, "dark")])
def test_the_plot_agrees_with_the_trials_and_fits_the_page(simulated, visit, width, scheme):
    summary = simulated.search("--json").data
    viewport = {"width": width, "height": 700}
    page = visit(simulated.folder / "report.html", viewport=viewport, color_scheme=scheme)

    ((_, limit),) = centres(page.locator("#marked-y path"))
    for index, found in enumerate(summary["configurations"]):
        ((answer, _),) = centres(page.locator(f"#marked-x-{index} path"))
        assert f"{found['rate']:,}" in page.locator(".plot svg").text_content()
        trials = [t for t in summary["trials"] if t["configuration"] == found["name"] and t["rate"]]
        kept = [trial for trial in trials if trial["kept"]]
        for trial, (x, y) in zip(kept, centres(page.locator(f"#dots-{index} use")), strict=True):
            assert y >= limit - 0.5
            assert x <= answer + 0.5 if trial["rate"] <= found["rate"] else x >= answer - 0.5
        assert max(y for _, y in centres(page.locator(f"#rings-{index} use"))) <= limit + 0.5
    ink = page.evaluate("getComputedStyle(document.body).color")
    assert page.locator("#marked-y path").evaluate("it => getComputedStyle(it).stroke") == ink
    assert page.evaluate("document.documentElement.scrollWidth") == width
    every_trial = page.locator("details:has(> summary:has-text('Every trial'))").locator("tbody tr")
    assert every_trial.count() == len(summary["trials"])


@pytest.mark.parametrize("kept", [0, 1, 2, 12])
def test_any_part_of_a_search_has_a_report(simulated, kept):
    simulated.search()
    run = RunFolder(simulated.folder).read()
    page = page_of(replace(run, trials=run.trials[:kept]))
    assert page.count("the search was cut short") >= 2
    assert "marked-x" not in page
