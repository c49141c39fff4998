import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import optuna
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autopu_optuna.cli.wording import summary_lines
from autopu_optuna.learners.registry import FAMILIES, describe
from autopu_optuna.report import figures, methods
from autopu_optuna.report.advice import advice, count_in_words, is_unproven
from autopu_optuna.report.export import write_results
from autopu_optuna.report.listing import listing
from autopu_optuna.report.page import write_report
from autopu_optuna.report.summary import summarise
from autopu_optuna.search.distributions import suggest
from autopu_optuna.search.settings import CHOICES
from autopu_optuna.search.spaces import SPACES
from autopu_optuna.search.trials import StoredTrial
from autopu_optuna.tables import Dataset, read_dataset
from autopu_optuna.tables.checks import KnownRows, read_checks
from autopu_optuna.tables.row_keys import first_keys
from tests.browser import browser_page, chromium
from tests.made_up import dataset, fit_result, frame
from tests.programs import need

pytestmark = pytest.mark.xdist_group("report")
MARKUP = "</script></title><img src=x onerror=alert(1)>{{7*7}}&amp;"
COLUMN, CATEGORY, STUDY = (f"=<u>{kind}</u>{MARKUP}" for kind in ("Column", "Category", "Study"))
KEPT, SOURCE = (f"<u>{kind}</u>{MARKUP}" for kind in ("Kept", "Source"))
ODD_IDS = ["=1+1", 'Zoë, "the" one', "__proto__"]


def marked_up_table(path):
    table = frame(rows=150, positives=60, hidden=20, gap=1.5).rename(columns={"x0": COLUMN})
    table["tissue"] = np.where(table.index < 60, CATEGORY, "plain")
    table["name"] = MARKUP + table["name"]
    table.loc[[45, 46, 47], "name"] = ODD_IDS
    table["remark"] = table["status"] = KEPT
    table.to_csv(path, index=False)
    read = read_dataset(path, label="known", id_column="name", keep=["remark", "status"])
    return replace(read, warnings=(MARKUP,), source=SOURCE)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """By kind of study: its folder, and what its report was written from."""
    root, made = tmp_path_factory.mktemp("reports"), {}
    studies = {
        "auto": (marked_up_table(root / "table.csv"), "auto", 4),
        "noise": (dataset(rows=900, positives=450, gap=0.0), "auto", 1),
        "nothing": (dataset(hidden=0, gap=8.0), "auto", 1),
        "long": (dataset(rows=5_400, positives=200, hidden=100), "auto", 1),
        "published": (dataset(), "ebo-1", 3),
    }
    for kind, (table, preset, trials) in studies.items():
        result = fit_result(table, preset, STUDY, trials=trials)
        made[kind] = root / kind, (write_results(result, root / kind)[0], result)
    return made


@pytest.fixture(scope="module")
def browser():
    need(chromium(), "Chromium")
    with browser_page() as (page, faults):
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent.url))
        yield page, faults


@pytest.fixture
def visit(results, browser):
    """Open a report, which must cause no error and no request."""
    page, faults = browser

    def opened(kind):
        if page.url != (address := (results[kind][0] / "report.html").as_uri()):
            page.goto(address)
            page.wait_for_selector("#progress .point")
        return page

    faults.clear()
    yield opened
    assert not faults


def drawn(page):
    return page.eval_on_selector_all(".chart:has(.trace path)", "plots => plots.map(p => p.id)")


def test_auto_shows_the_answer_every_plot_and_the_baseline(visit, results):
    page, summary = visit("auto"), results["auto"][1][0]
    assert drawn(page) == ["recall", "hits", "scores", "progress"]
    assert count_in_words(summary["hidden_positives"]) in page.inner_text("header")
    assert summary["assumption"] in page.inner_text("header")
    assert page.inner_text("h1").startswith("Check the 30 rows in to_check.csv")
    assert count_in_words(advice(summary).top["hits"]) in page.inner_text("header")
    assert "to_check.csv" in page.inner_text("header")
    assert page.locator("#responses polyline, #responses .bars").count() >= 1
    assert "The plain baseline" in page.inner_text("#leaderboard")


def test_users_text_stays_text(visit, results):
    page, (_, result) = visit("auto"), results["auto"][1]
    page.locator(".opener").first.click()
    assert page.locator("img, u").count() == 0
    assert page.title().startswith(SOURCE)
    assert STUDY in page.inner_text("header")
    assert KEPT in page.inner_text(".details")
    assert page.locator(".id bdi").first.inner_text() == result.dataset.ids[result.shortlist[0]]
    assert CATEGORY in page.inner_text("#shortlist")
    assert COLUMN in page.inner_text(".importance")
    assert MARKUP in page.inner_text(".caution")
    assert "onerror" not in page.text_content("#figures")


def test_users_text_stays_text_in_the_methods(results, tmp_path):
    summary, result = results["nothing"][1]
    links = [{"file": MARKUP}]
    summary = summary | {"methods": methods.methods(result, summary | {"links": links}, [])}
    write_report(tmp_path / "links.html", summary, result)
    assert f'links in "{MARKUP}"' in summary["methods"]["text"]
    assert "<img src=x" not in (tmp_path / "links.html").read_text("utf-8")


def test_the_policy_stops_a_script_that_is_not_ours(visit, browser):
    page = visit("auto")
    with page.expect_console_message(lambda message: "Content Security Policy" in message.text):
        page.evaluate(
            "document.body.append(Object.assign(document.createElement('script'), "
            "{text: 'window.ran = true'})); null"
        )
    assert page.evaluate("window.ran") is None
    browser[1].clear()


def saved(page, name):
    """A figure's SVG and its data, both by keyboard."""
    page.focus(f".save[data-name={name}] button")
    files = []
    for extension in ("svg", "csv"):
        with page.expect_download() as download:
            page.keyboard.press("Enter")
        assert download.value.suggested_filename == f"{name}.{extension}"
        files.append(download.value.path())
        page.keyboard.press("Tab")
    return ElementTree.parse(files[0]).getroot(), pd.read_csv(files[1])


def test_figures_are_saved_with_their_data(visit, results):
    page, summary = visit("auto"), results["auto"][1][0]
    assert page.locator("figure:has(.save)").count() == page.locator("figure").count()
    svg, data = saved(page, "recall")
    assert "Known positives recalled" in svg.itertext()
    own = data[data.Series == "This model"][["Known positives recalled", "Low", "High"]]
    recalls = pd.DataFrame([top["recall"] for top in summary["top"]])[["estimate", "low", "high"]]
    assert own.to_numpy() == pytest.approx(recalls.to_numpy(), abs=1e-5)
    assert data[data.Series == "Chance"].Low.isna().all()

    svg, data = saved(page, "importance")
    assert COLUMN in svg.itertext()
    assert f"'{COLUMN}" in data.Feature.tolist()
    widths = [float(bar.get("width")) for bar in svg.findall("{*}rect")[1:]]
    assert widths == pytest.approx(3 * data.Importance, abs=0.2)

    svg, data = saved(visit("long"), "response-1")
    curve = svg.find(".//{*}polyline")
    assert (curve.get("fill"), curve.get("stroke")) == ("none", "rgb(15, 110, 114)")
    assert len(curve.get("points").split()) == len(data)
    assert data.iloc[0, 0] < 0  # A negative number is no formula, so it stays a number.

    page.emulate_media(media="print")
    assert page.locator(".save button:visible").count() == 0
    page.emulate_media(media="null")


def test_the_methods_are_the_same_in_the_report_and_the_summary(visit, results):
    written = json.loads((results["auto"][0] / "summary.json").read_text())["methods"]
    assert visit("auto").inner_text("#methods-text") == written["text"]
    assert visit("auto").locator("#methods li").all_inner_texts() == written["references"]
    assert written["prisma"] is None


@pytest.mark.parametrize(
    ("kind", "said", "unsaid"),
    [
        ("auto", "150 rows, including 40 known.*ran 4 trials,.*Bayesian model", "PRISMA|rerun"),
        ("noise", "no useful signal", "Bayesian model"),
        ("published", '"base" space.*F-measure.*one winning learner.*Two steps', "AUC|ensemble"),
    ],
)
def test_the_methods_say_only_what_was_done(results, kind, said, unsaid):
    written = results[kind][1][0]["methods"]
    assert re.search(f"seed 0.*{said}.*no stopping rule", written["text"])
    assert not re.search(unsaid, written["text"])
    cited = set(re.findall(r"\(([A-Z]\w+)[^()]*, (\d{4})\)", written["text"]))
    listed = {re.match(r"(\w+),.*?\((\d{4})\)", each).groups() for each in written["references"]}
    assert cited == listed


def test_the_methods_have_words_for_every_sampler_and_family():
    assert set(methods._SAMPLERS) == set(CHOICES["sampler"])
    assert set(methods._FAMILIES) == set(FAMILIES)


def test_the_methods_tell_of_an_update_and_of_a_search_that_was_cut_short(results):
    result = results["published"][1][1]
    rows = replace(
        result.study.rows, changes={"rows_added": {"count": 9}, "rows_gone": {"count": 2}}
    )
    study = replace(result.study, rows=rows, search=replace(result.search, trial_budget=651))
    checked = replace(result, study=study).with_results(result.shortlist[:3], np.ones(3, bool))
    text = summarise(checked)["methods"]["text"]
    assert "9 rows added and 2 removed" in text
    assert re.search("3 trials of a planned 651.*rule, p < 0.05 .* not met.*rerun may differ", text)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_review_from_one_positive_gets_its_prisma_counts(tmp_path):
    table = frame(hidden=39).set_index("name")
    known = table.pop("known")
    table.iloc[-2:] = table.iloc[-3].to_numpy()
    visits = pd.DataFrame({"name": table.index.repeat(2), "cost": np.arange(240) % 7})
    visits = visits[visits.name < "117"]  # So that the last three rows stay copies.
    first = fit_result(Dataset.from_arrays(table, known, gather=visits))
    write_results(first, tmp_path / "first")
    result = first.with_results(np.arange(33, 43), np.arange(33, 43) < 40)
    written = summarise(result)["methods"]
    assert written["prisma"] == {
        "identified": 120,
        "known_positive": 1,
        "known_negative": 0,
        "copies": 2,
        "screened": 10,
        "excluded": 3,
        "included": 7,
        "not_screened": 109,
    }
    said = "summarised the records.*no search.*was not met.*3 excluded and 7 included.*no record of"
    assert re.search(said, written["text"])
    assert not re.search("Optuna search|AUC", written["text"])


def test_a_phone_needs_no_sideways_scrolling(visit):
    page = visit("auto")
    page.set_viewport_size({"width": 320, "height": 740})
    page.reload()
    page.wait_for_selector("#progress .point")
    page.locator(".opener").first.click()
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.set_viewport_size({"width": 1200, "height": 900})


def listed_ids(page):
    return page.locator(".id bdi").all_inner_texts()


def test_marks_outlast_a_reload_and_come_back_as_checks(visit, results, tmp_path):
    page, table = visit("auto"), results["auto"][1][1].dataset
    for name, answer in zip([*ODD_IDS, "100"], ["yes", "no", "yes", "no"], strict=True):
        page.fill("#search-ids", name)
        page.locator(f".mark[value={answer}]").click()
    page.locator(".mark[value=no]").click()  # A second click takes the mark back.
    page.reload()
    assert page.inner_text("#marked") == "Marked: 2 yes, 1 no."
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    assert '"\'=1+1"' in file.read_text("utf-8")
    assert read_checks(file, KnownRows.of(table, first_keys(table), {})) == {
        45: True,
        46: False,
        47: True,
    }
    assert visit("nothing").inner_text("#marked") == "Marked: 0 yes, 0 no."


def test_marks_belong_to_one_label_column(results, browser, tmp_path):
    page, (summary, result) = browser[0], results["nothing"][1]
    rows = replace(result.study.rows, labels=np.roll(result.labels, 1))
    write_report(tmp_path / "first.html", summary, result)
    other = replace(result, study=replace(result.study, rows=rows))
    write_report(tmp_path / "other.html", summary, other)
    page.goto((tmp_path / "first.html").as_uri())
    page.locator(".mark[value=yes]").nth(3).click()
    page.goto((tmp_path / "other.html").as_uri())
    assert page.inner_text("#marked") == "Marked: 0 yes, 0 no."
    assert page.is_disabled("#download")
    page.goto((tmp_path / "first.html").as_uri())
    assert page.inner_text("#marked") == "Marked: 1 yes, 0 no."
    page.evaluate("localStorage.clear()")


def test_the_advised_list_is_printed_whatever_is_on_screen(visit, results):
    page, (_, result) = visit("long"), results["long"][1]
    page.reload()
    page.fill("#search-ids", "no such id")
    page.evaluate(
        "addEventListener('beforeprint', () => { window.printed = "
        "[...document.querySelectorAll('.id bdi')].map((id) => id.textContent) })"
    )
    page.pdf()
    assert page.evaluate("window.printed") == [*map(str, result.to_check + 1)]
    assert listed_ids(page) == []
    page.fill("#search-ids", "")


def test_a_row_far_down_is_found_opened_and_marked_from_the_keyboard(visit, results):
    page, (folder, (_, result)) = visit("long"), results["long"]
    page.uncheck("#only-proposed")
    assert page.inner_text("#shown") == "Showing 25 of 5,000 rows."
    row = next(row for row in result.shortlist[199:] if result.reasons.by_row[row])
    written = pd.read_csv(folder / "scores.csv").iloc[row]
    page.focus("#search-ids")
    page.keyboard.type(str(row + 1))
    for key in ["Tab"] * 6 + ["Enter", "Tab", "Space"]:  # Past the box and the four headings.
        page.keyboard.press(key)
    assert listed_ids(page)[0] == str(row + 1)
    assert page.locator(".rank").first.inner_text().split()[0] == f"{written['rank']:,.0f}"
    assert page.locator(".reasons li").first.inner_text() == written.reason_1.replace(" =", "")
    assert page.inner_text("#marked") == "Marked: 1 yes, 0 no."
    page.fill("#search-ids", "no such id")
    assert "scores.csv" in page.inner_text("#shown")
    page.fill("#search-ids", "")


def test_the_list_sorts_and_grows(visit, results):
    page, ids = visit("long"), results["long"][1][1].shortlist[:5_000] + 1
    page.uncheck("#only-proposed")
    page.click("[data-key=id] button")
    assert listed_ids(page) == [*map(str, np.sort(ids)[:25])]
    page.click("[data-key=rank] button")
    page.click("[data-key=rank] button")
    page.click("#more")
    assert listed_ids(page) == [*map(str, ids[::-1][:50])]


def test_scores_csv_has_every_row_with_its_range_reasons_and_kept_columns(results):
    folder, (_, result) = results["auto"]
    scores = pd.read_csv(folder / "scores.csv")
    assert " ".join(scores) == (
        "name status fold score probability rank rank_low rank_high reason_1 reason_2 reason_3 "
        "remark kept status"
    )
    assert scores.score.tolist() == pytest.approx(result.scores.tolist())
    listed = scores.iloc[result.shortlist]
    assert listed["rank"].tolist() == list(range(1, 111))
    assert (listed.rank_low <= listed["rank"]).all()
    assert (listed["rank"] <= listed.rank_high).all()
    assert (listed.rank_high - listed.rank_low).median() > 0
    assert scores.reason_1[scores.status == "labelled"].notna().all()
    assert set(scores["kept status"]) == {KEPT}
    assert set(results["long"][1][1].shortlist[:1_000]) <= set(results["long"][1][1].reasons.by_row)


def test_the_terminal_the_report_and_the_file_give_one_instruction(visit, results):
    page, (folder, (summary, _)) = visit("auto"), results["auto"]
    page.reload()
    in_file = pd.read_csv(folder / "to_check.csv").name.str.removeprefix("'").tolist()
    assert listed_ids(page) == in_file
    lines = summary_lines(summary)
    assert lines[0] == page.inner_text("h1") + "."
    assert f"the {len(in_file)} rows in to_check.csv" in lines[0]
    assert len(lines) < 12


def test_a_count_with_no_upper_bound_is_given_as_a_floor():
    assert count_in_words({"estimate": 60, "low": 40, "high": 90}) == "about 60 (40 to 90)"
    unbounded = count_in_words({"estimate": 60, "low": 12, "high": 3000})
    assert unbounded == "at least 12, and perhaps up to 3,000"
    assert count_in_words({"estimate": 9, "low": 0, "high": 80}).startswith("perhaps none")


def test_no_count_is_stated_before_a_signal_or_a_check(tmp_path):
    result = fit_result(dataset(rows=200, positives=3, hidden=0, gap=0.0), "auto", STUDY)
    summary = write_results(result, tmp_path)[0]
    assert summary["signal"] is None
    said = " ".join([*summary_lines(summary), summary["methods"]["text"]])
    assert "unknown until some are checked" in said
    assert not re.search("expect |at least \\d+,|Among the top|Bayesian model of|0 trials", said)
    assert "Estimated positives</th>" not in (tmp_path / "report.html").read_text()


def test_an_id_named_result_gets_a_heading_that_checked_reads(results):
    result = results["auto"][1][1]
    table = replace(result.dataset, schema=replace(result.dataset.schema, id_name="Result"))
    assert (
        listing(replace(result, study=replace(result.study, table=table)))["idName"] == "id Result"
    )


def test_no_signal_is_the_headline_and_no_count_is_given(visit):
    page = visit("noise")
    assert page.inner_text("h1").startswith("No signal")
    assert "better than chance" in page.inner_text(".caution")
    assert drawn(page) == ["recall", "scores", "progress"]
    assert not re.search("positives estimated|estimated positives", page.inner_text("main"), re.I)


def test_a_published_preset_says_that_its_scores_are_in_sample(visit):
    page = visit("published")
    assert "in-sample" in page.inner_text(".caution")
    assert drawn(page) == ["scores", "progress"]
    assert "Two steps" in page.inner_text("#model")


def test_the_same_result_gives_the_same_bytes(results, tmp_path):
    folder, parts = results["auto"]
    write_report(tmp_path / "again.html", *parts)
    assert (tmp_path / "again.html").read_bytes() == (folder / "report.html").read_bytes()


def test_a_given_prior_is_not_called_an_estimate(results, tmp_path):
    summary, *parts = results["auto"][1]
    summary = summary | {"aims": summary["aims"] | {"prior": 0.4}}
    write_report(tmp_path / "prior.html", summary, *parts)
    html = (tmp_path / "prior.html").read_text("utf-8")
    assert "by the given prior of 0.4" in html


@pytest.mark.parametrize("space", SPACES)
@given(seed=st.integers(0, 2**31))
def test_every_learner_is_one_sentence_without_gene_names(space, seed):
    trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed)).ask()
    sentence = describe(suggest(SPACES[space], trial))
    assert re.fullmatch(r"[A-Z][^_{}]{30,}\.", sentence)
    assert "family" not in sentence


def test_a_long_search_is_thinned_but_keeps_its_best():
    values = np.random.default_rng(0).random(5_050).round(5)
    trials = [StoredTrial(number, value=value) for number, value in enumerate(values)]
    dots, best = figures.progress(trials, "AUC")["data"]
    assert len(dots["x"]) + len(best["x"]) <= 1_000
    assert (best["x"][-2:], best["y"][-1]) == ([values.argmax(), 5_049], values.max())


@given(st.lists(st.floats(-50, 50), min_size=2, max_size=30))
def test_every_score_falls_in_a_bin(scores):
    figure = figures.distributions(np.array(scores), np.arange(len(scores)) == 0, "Score")
    assert [sum(trace["y"]) for trace in figure["data"]] == pytest.approx([1, 1], abs=1e-3)


def test_the_methods_give_a_count_in_the_terminals_words(results, tmp_path):
    summary = write_results(results["auto"][1][1], tmp_path)[0]
    assert count_in_words(summary["hidden_positives"]) in summary["methods"]["text"]


@pytest.mark.parametrize(("found", "expected"), [(0, True), (20, True), (148, False)])
def test_a_run_of_hits_is_not_called_unproven(found, expected):
    summary = {"signal": None, "checks": {"checked": 150, "positives": found}}
    assert is_unproven(summary) is expected
