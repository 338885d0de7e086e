"""Subtotals among the rows, and cases that only look like them."""

import pytest

import weighup as wu

SALES = {"North": [1200.5, 30, 7], "South": [15], "East": [4, 900, 900], "West": [8, 2]}
AMOUNTS = [amount for amounts in SALES.values() for amount in amounts]


@pytest.mark.parametrize("label", ["{} Total;", "Subtotal;", "{};Total", ";Total for {}:"])
@pytest.mark.parametrize("point", [".", ","])
def test_subtotals_are_left_out(tmp_path, label, point):
    lines = ["region;item;sales"]
    for region, amounts in SALES.items():
        lines += [f"{region};pens;{amount:.2f}" for amount in amounts]
        lines.append(f"{label.format(region)};{sum(amounts):.2f}")
    lines.append(f"Grand Total;;{sum(AMOUNTS):.2f}")
    (path := tmp_path / "sales.csv").write_text("\n".join(lines).replace(".", point))
    with pytest.warns(wu.WeighupWarning) as told:
        assert wu.read_table(path)["sales"].to_list() == AMOUNTS
    assert any("row 5" in str(each.message) for each in told)


def test_a_case_that_is_called_total_stays(tmp_path):
    lines = [
        "firm,price",
        "Shell,61",
        "BP,35",
        "Total,58",
        "Eni,14",
        "Exxon,99",
        "Total,57",
        "BP,3",
    ]
    (path := tmp_path / "prices.csv").write_text("\n".join(lines))
    assert len(wu.read_table(path)) == 7
