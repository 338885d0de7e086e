"""Every example runs, on its own data and on the real table that it can be pointed to."""

import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot

EXAMPLES = Path(__file__).parents[1] / "examples"
TABLES = {
    "fraud": "sales_fraud/sales_inspected.csv",
    "rents": "munich_rent/rent99.csv",
    "kidney": "casi/kidney.csv",
    "films": "insteval_ratings/ratings.csv",
    "cannabinoids": "cannabinoid_cb1/cb1_ec50.csv",
    "pronunciations": "sigmorphon_g2p/sigmorphon_g2p.csv.gz",
    "reservoir": "nile/nile.csv",
    "portfolio": "sp500/sp500_dataset.csv.gz",
}
RUNS = [(path.stem, None) for path in sorted(EXAMPLES.glob("*.py"))] + list(TABLES.items())


@pytest.mark.parametrize(("name", "table"), RUNS)
def test_an_example_ends_in_a_decision_or_a_picture(
    name, table, request, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    given = [str(request.getfixturevalue("shared_data") / table)] if table else []
    monkeypatch.setattr("sys.argv", [name, *given])
    names = runpy.run_path(str(EXAMPLES / f"{name}.py"))
    pyplot.close("all")
    assert capsys.readouterr().out or list(tmp_path.glob("*.png"))
    if name in ("reservoir", "aviation", "device", "driving"):  # costs, on cases that were not seen
        assert names["ours"] < names["rule"] - 0.03 * abs(names["rule"])
    if name == "reservoir":
        assert names["ours"] < 0.95 * names["hindsight"]
