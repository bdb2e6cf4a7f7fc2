from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from scoreloop import BadInput, drift, evaluate
from tests.people.conftest import ARABIC, HOSTILE, LONG
from tests.support.data import write
from tests.support.world import World


def opened(page, name="report.html"):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(Path(name).resolve().as_uri())
    assert len(asked) == 1
    return page


def ids(page):
    return page.locator("summary .quiet").all_inner_texts()


def test_a_regression_with_awkward_rows(page):
    prompts = {"same": "Hi", "html": HOSTILE, "rtl": ARABIC, "long": "Tell me all"}
    before = [
        {"id": name, "prompt": text, "topic": HOSTILE, "reference": "the 😀 red fox"} for name, text in prompts.items()
    ]
    earlier = evaluate([row | {"response": "the 😀 red fox"} for row in before], "rouge_1")
    answers = ["the 😀 red fox", HOSTILE, "the 😀 blue fox", LONG]
    rows = [row | {"response": answer} for row, answer in zip(before, answers, strict=True)]
    evaluate(rows, "rouge_1", "rouge_1>=0.9", baseline=earlier.run_id, slices="topic", report="report.html")

    expect(opened(page).locator("header")).to_contain_text("Fail")
    expect(page.locator(".gauge")).to_contain_text("bar 0.9")
    assert (page.locator(".trend circle").count(), page.locator("img").count()) == (2, 0)
    assert ids(page) == ["html", "long", "rtl", "same"]
    page.locator("#show").focus()
    for _ in range(3):
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("details:focus-within > div")).to_be_visible()
        while (
            page.locator("details:focus-within .text").count()
            and page.evaluate("document.activeElement.tagName") != "SUMMARY"
        ):
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
    html, long, rtl, _ = page.locator("details").all()
    assert (html.locator(".text").first.text_content(), long.locator(".text").nth(1).text_content()) == (HOSTILE, LONG)
    assert (rtl.locator("ins").all_text_contents(), rtl.locator("del").all_text_contents()) == (["blue"], ["red"])
    assert rtl.locator(".text").first.evaluate("text => text.matches(':dir(rtl)')")

    page.locator("#order").select_option("highest first")
    assert ids(page)[:2] == ["same", "rtl"]
    page.locator("#show").select_option("fell")
    page.get_by_label("Search").fill("BLUE")
    assert ids(page) == ["rtl"]

    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_large_classifier_run_says_which_rows_it_holds(page):
    rows = [
        {"id": n, "label": n % 2, "prediction": (n + (n == 4321)) % 2, "score": n % 2 / 2 + n % 7 / 10}
        for n in range(5000)
    ]
    evaluate(rows, ["accuracy", "auc_roc", "confusion_matrix"], report="report.html")
    expect(opened(page).locator("main")).to_contain_text("1,000 of 5,000 rows")
    assert (ids(page)[0], len(ids(page)), page.locator(".curve polyline").count()) == ("4321", 50, 2)
    assert page.locator(".matrix td").all_inner_texts() == ["2,500", "0", "1", "2,499"]
    page.get_by_text("Show more").click()
    assert len(ids(page)) == 100


def test_checks_trajectories_calibration_and_cost(page, server):
    calls = [[{"tool_name": name, "tool_input": {}}] for name in ("search", "refund")]
    row = {"prompt": "Hi", "response": "Hello", "predicted_trajectory": calls[0], "reference_trajectory": calls[1]}
    evaluate([row], ["rubric", "trajectory_exact_match"], report="report.html", **server.as_judge)
    opened(page).locator("summary").click()
    for words in ("✓ Is it right?", "The judge is not calibrated", "2 calls"):
        expect(page.locator("main")).to_contain_text(words)
    assert page.locator("ins, del").all_inner_texts() == ["search", "refund"]


def test_drift(page):
    sides = ([{HOSTILE: "ab"[n % 10 > cut], "x": n % 50, "none": None} for n in range(300)] for cut in (1, 7))
    drift(*sides, report="report.html")
    expect(opened(page).locator("h1")).to_have_text("Drift in 1 of 3 features")
    bars = page.locator(".card").first.locator(".bars div")
    assert {bar.get_attribute("title") for bar in bars.all()} == {
        "a: 80.0%, baseline 20.0%",
        "b: 20.0%, baseline 80.0%",
    }


def test_markdown_junit_and_a_notebook(cli):
    odd = "a|b <i>@all\x01"
    write("rows.jsonl", [{"response": "a", "reference": one, "topic": odd} for one in "ab"])
    gates = ["exact_match>=0.4", "exact_match>=0.9 per topic", "no_regression:exact_match"]
    printed = cli("run", "rows.jsonl", "--metric=exact_match", *(f"--gate={one}" for one in gates), "--report=r.md")
    assert (printed.status, cli("report", "--out=r.xml").status) == (1, 0)
    text, suite = Path("r.md").read_text(), ElementTree.parse("r.xml").find("testsuite")
    assert text.startswith("### ❌ default: fail\n")
    assert ("| exact_match | 0.5 |" in text, "a\\|b \\<i\\>@\u2060all" in text) == (True, True)
    assert [(case.get("name"), case[0].tag) for case in suite] == [
        *zip(gates, ["system-out", "failure", "error"], strict=True)
    ]
    shown = evaluate("rows.jsonl", "exact_match", gates[1])._repr_html_()
    assert ("<td>exact_match</td><td>0.5</td>" in shown, "<i>" in shown) == (True, False)


def test_a_wrong_name_is_refused_before_the_run():
    with pytest.raises(BadInput, match=r"\.html, \.md, \.xml"):
        evaluate([{"response": "a"}], report="report.pdf")
    assert not list(Path().glob(".scoreloop/state/ended/*"))


def test_a_deployment_stores_it_and_links_to_it(tmp_path):
    world = World(tmp_path, copies=2)
    world.settings = {"store_url": "https://bucket.test/"}
    world.configure(suites={"faq": {"gates": ["exact_match>=1"], "notify": "fail"}})
    world.request({"suite": "faq", "rows": [{"response": "a", "reference": "b"}]})
    [result], [notice] = world.drain().results(), world.store.keys("notices/")[-1:]
    assert b"<h1>Fail</h1>" in world.store.read(result.report.removeprefix("https://bucket.test/"))
    assert result.report.encode() in world.store.read(notice)
