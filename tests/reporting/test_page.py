import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import weighup as wu

HOSTILE = "</svg><script>document.title='ran'</script> $x$ {{ 7 * 7 }} 价格"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
# Measures the report in a frame of a given width. A browser's own window cannot be a phone's.
PROBE = """<!DOCTYPE html><meta charset="utf-8">
<iframe style="width: {width}px; height: 800px; border: 0" srcdoc="{page}" onload="
  const page = this.contentDocument, all = (selector) => [...page.querySelectorAll(selector)];
  document.body.textContent = JSON.stringify({{
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    sections: all('section').map((section) => section.id),
    charts: all('svg').map((chart) => chart.getBoundingClientRect().height),
    active: all('script, [src], link, a').length, title: page.title, text: page.body.innerText }});
"></iframe>"""


@pytest.fixture
def chromium(unavailable, tmp_path):
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        unavailable("Chromium is not installed")

    def browse(page, action):
        options = [
            *FLAGS.split(),
            f"--user-data-dir={tmp_path / 'profile'}",
            *["--no-sandbox"] * (os.geteuid() == 0),
        ]
        return subprocess.run(
            [program, *options, action, page.as_uri()],
            capture_output=True,
            text=True,
            check=True,
            timeout=120,
        ).stdout

    return browse


@pytest.fixture(scope="module")
def page(tmp_path_factory, loans):
    """Every place for a user's text holds markup."""
    table = loans.select(
        "amount",
        pl.col("income").alias(f"income{HOSTILE}"),
        pl.col("region") + HOSTILE,
        (pl.col("age") // 30).cast(pl.String).alias(f"age{HOSTILE}") + HOSTILE,
        pl.col("loan_id").alias(f"{HOSTILE} id"),
        (pl.col("risk") + HOSTILE).alias(HOSTILE),
    )
    actions = {
        "approve": {f"good{HOSTILE}": 0, f"bad{HOSTILE}": "amount"},
        "decline": 300,
        HOSTILE: 20,
    }
    advisor = wu.fit(
        table, HOSTILE, wu.Costs(actions, capacity={HOSTILE: "5%"}), protect=f"age{HOSTILE}"
    )
    wu.report(advisor, path := tmp_path_factory.mktemp("report") / "report.html")
    return path


@pytest.fixture
def look(chromium, tmp_path):
    def at(page, width):
        framed = PROBE.format(width=width, page=html.escape(page.read_text("utf-8")))
        (probe := tmp_path / "probe.html").write_text(framed, "utf-8")
        body = re.search(r"<body>(.*)</body>", chromium(probe, "--dump-dom"), re.DOTALL)[1]
        return json.loads(html.unescape(body))

    return at


@pytest.mark.parametrize("kind", ["explore", "forecast"])
def test_the_other_pages_fit_a_phone_and_keep_text_as_text(look, tmp_path, kind):
    sizes = np.random.default_rng(0).normal(size=120) + np.repeat([0, 9], 60)
    table = {"year": np.arange(1900, 2020), HOSTILE: np.append(sizes[:-1], 60)}
    found = (
        wu.explore(table, drop="year")
        if kind == "explore"
        else wu.forecast(table, HOSTILE, "year", 5)
    )
    wu.report(found, tmp_path / "page.html")
    seen = look(tmp_path / "page.html", 340)
    assert (seen["overflow"], seen["active"]) == (0, 0)
    assert HOSTILE in seen["text"]
    assert min(seen["charts"]) > 100


@pytest.mark.parametrize("width", [340, 1100])
def test_the_page_fits_the_screen_and_keeps_text_as_text(look, page, width):
    seen = look(page, width)
    assert seen["sections"] == [
        "money",
        "rule",
        "actions",
        "capacity",
        "leeway",
        "groups",
        "calibration",
        "effects",
        "simpler",
        "aside",
    ]
    assert (seen["overflow"], seen["active"], seen["title"]) == (0, 0, f"Decisions on {HOSTILE}")
    assert len(seen["charts"]) == 4
    assert min(seen["charts"]) > 100
    assert seen["text"].count(HOSTILE) > 20


def test_the_page_prints_and_needs_no_network(chromium, page, tmp_path):
    chromium(page, f"--print-to-pdf={tmp_path / 'report.pdf'}")
    assert 2 <= len(re.findall(rb"/Type\s*/Page\b", (tmp_path / "report.pdf").read_bytes())) <= 6
    assert not re.search(r"https?:|url\((?!#)", page.read_text("utf-8"))


def test_a_model_of_tags_alone_has_a_page(tmp_path):
    random = np.random.default_rng(0)
    tags = [random.choice(list("abcdefgh"), 3, replace=False) for _ in range(300)]
    table = {
        "extras": [", ".join(own) for own in tags],
        "rent": [500 + 80 * ("a" in own) + random.normal(0, 10) for own in tags],
    }
    model = wu.fit(table, "rent", kinds={"extras": "tags"}, progress=False)
    wu.report(model, tmp_path / "page.html")
    assert "Used: extras (100%)" in (tmp_path / "page.html").read_text("utf-8")


def test_released_models_have_pages(tmp_path):
    folder = Path(__file__).parents[1] / "storage" / "corpus" / "format-1"
    for path in sorted(folder.glob("*-best-*.weighup"))[::6]:
        wu.report(model := wu.load(path), tmp_path / "page.html")
        page = (tmp_path / "page.html").read_text("utf-8")
        assert f"Decisions on {model.outcome.name}" in page
        assert "lost if half" not in page


def test_a_page_on_the_training_rows_must_be_asked_for(advisor, loans, tmp_path):
    with pytest.raises(wu.InputError, match="largely repeats"):
        wu.report(advisor, tmp_path / "page.html", loans)
    wu.report(advisor, tmp_path / "page.html", loans, allow_seen=True)
    assert "Tested on 800 cases" in (tmp_path / "page.html").read_text("utf-8")


def test_what_the_page_reports_on(advisor, rent_advisor, loans, new_loans, tmp_path):
    def text(model, *arguments):
        wu.report(model, tmp_path / "page.html", *arguments)
        return (tmp_path / "page.html").read_text("utf-8")

    assert "Tested on 300 cases" in text(advisor, new_loans)
    assert "always refer" in text(
        advisor, new_loans, {"refer": 1, "approve": {"good": 0, "bad": 9}}
    )
    assert "Decided 300 cases" in text(advisor, new_loans.drop("risk"))
    assert "has a 75% chance" in text(rent_advisor)
    useless = text(wu.fit(loans.select("amount", "risk"), "risk", model="linear"))
    assert useless.index("no better than a constant") < useless.index("without costs")
