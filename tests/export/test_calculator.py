import csv

import numpy as np
import pyarrow as pa

from hushtab import load
from support.browser import open_page
from support.engines import saved_by
from support.exported import ATTACKS, exported, predicted, release_file


def calculator(name, engines, folder, *flags, width=1100):
    model = release_file(name, folder)
    return model, open_page(
        exported(model, "html", *flags)[0], scripts=2, browser=engines.browser, width=width
    )


def test_a_case_is_typed_by_keyboard_alone_and_explained_as_in_python(engines, tmp_path):
    model, opened = calculator("two classes", engines, tmp_path, width=360)
    case = pa.table({"age": [64], "ward": ["south"]})
    with opened as page:
        for key in ["Tab", "6", "4", "Enter", "Tab", "s"]:
            page.keyboard.press(key)
        assert (
            page.inner_text("#summary") == f"{predicted(model, case)['proba_1'][0]:.1%} chance that died is 1"
        )
        ratios = [
            float(text[2:].replace(",", "")) for text in page.locator("#drivers td.number").all_inner_texts()
        ]
        expected = np.exp(np.diff(load(model).explain(case).effects[0])[:, 0])
        np.testing.assert_allclose(sorted(ratios), sorted(expected), rtol=0.006)
        page.get_by_label("age").fill("500")
        assert "Above the range" in page.inner_text("#fields")
        page.get_by_label("age").fill("81 years")
        assert "Correct the marked field" in page.inner_text("#answer")
        assert page.locator("#summary").is_hidden()


def test_risks_follow_the_times_that_are_typed(engines, tmp_path):
    model, opened = calculator("survival", engines, tmp_path)
    with opened as page:
        page.get_by_label("age").fill("70")
        page.get_by_label("Risk by these times").fill("400")
        risk = predicted(model, pa.table({"age": [70], "ward": [""]}), "--at", "400")["risk_at_400"][0]
        assert page.inner_text("#answer strong") == f"{risk:.1%}"


def test_names_stay_text_and_the_page_can_send_nothing(engines, tmp_path):
    _, opened = calculator("hostile", engines, tmp_path, width=360)
    with opened as page:
        page.click("#example")
        assert page.locator("#fields label").all_text_contents()[: len(ATTACKS)] == ATTACKS
        assert page.locator("#field-0 option").all_text_contents() == ["", *ATTACKS]
        assert "%" in page.inner_text("#answer")
        assert page.locator("img").count() == 0
        policy = page.get_attribute("meta[http-equiv]", "content")
        assert "default-src 'none'; script-src 'sha256-" in policy


def test_a_file_is_never_silently_misread(engines, tmp_path):
    model, opened = calculator("count", engines, tmp_path)
    lines = [
        "id;AGE;ward;years",
        '"=1+1";61,5;north;2',
        "",
        "b;70 y;north;1",
        "c;500;east;1",
        "d;1;north;1;9",
    ]
    (table := tmp_path / "cases.csv").write_text("\r\n".join(lines), encoding="utf-16")
    (other := tmp_path / "other.csv").write_text("age,years\n1,2\n")
    with opened as page:
        page.set_input_files("#file", table)
        with saved_by(page).open(encoding="utf-8-sig") as file:
            saved = list(csv.DictReader(file, delimiter=";"))
        said = page.inner_text("#report")
        page.set_input_files("#file", other)
        assert "lacks these columns: ward" in page.inner_text("#report .bad")
        assert page.locator("#save").is_hidden()
    for words in (
        "Predicted 2 of 4 rows",
        "age is not a plain number",
        "above the range",
        "an unknown level",
        "more cells",
    ):
        assert words in said
    assert [(row["id"], bool(row["rate"])) for row in saved] == [
        ("'=1+1", True),
        ("b", False),
        ("c", True),
        ("d", False),
    ]
    expected = predicted(model, pa.table({"age": [61.5], "ward": ["north"], "years": [2]}))["prediction"][0]
    assert abs(float(saved[0]["prediction"].replace(",", ".")) - expected) < 1e-6


def test_a_damaged_page_says_so(engines, tmp_path):
    path, _ = exported(release_file("number", tmp_path), "html")
    path.write_text(
        path.read_text(encoding="utf-8").replace('"intercept":[', '"intercept":[1e6,'), encoding="utf-8"
    )
    with open_page(path, scripts=2, browser=engines.browser) as page:
        assert "Do not use this page" in page.inner_text("#fault:visible")
