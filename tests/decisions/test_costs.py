import pytest

import weighup as wu

TEXT = (
    '[actions]\n"rückfrage" = 120\napprove = { good = 0, bad = "0.8 * amount" }\n[capacity]\n'
    '"Rückfrage" = "29 %"\n'
)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").replace("[a", "[A").encode("cp1252"),
    ],
)
def test_a_costs_file_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "costs.toml").write_bytes(content)
    costs = wu.Costs.read(tmp_path / "costs.toml")
    assert costs == wu.Costs(
        {"rückfrage": 120, "approve": {"good": 0, "bad": "0.8 * amount"}},
        capacity={"rückfrage": 0.29},
    )
    assert costs.limits(100) == [29, None]  # though 0.29 * 100 < 29 in floats


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "either"),
        ("[action]\na = 1\nb = 2", "'action' is not one of the sections"),
        ("[actions]\na = 1", "only one action"),
        ("[actions]\na = 1\nA = 2", "same name twice"),
        ("[actions]\na = 0,5\nb = 1", "line 2"),
        ("[actions]\na = true\nb = 1", "finite number"),
        ("[actions]\na = nan\nb = 1", "finite number"),
        ("[actions]\na = { x = 'sqrt(y)' }\nb = 1", "'a' for 'x'.*calls 'sqrt'"),
        ("[actions]\na = 1\nb = 2\n[capacity]\nc = 5", "'c', which is no action"),
        ("[actions]\na = 1\nb = 2\n[capacity]\na = -5", "whole number"),
        ("[actions]\na = 1\nb = 2\n[capacity]\na = '120%'", "whole number"),
        ("[quantity]\nunder = 1", "'under' and 'over'"),
        ("[quantity]\nunder = 1\nover = 0", "above 0"),
    ],
)
def test_a_wrong_costs_file_is_named_with_its_fault(tmp_path, text, message):
    (tmp_path / "costs.toml").write_text(text)
    with pytest.raises(wu.InputError, match=rf"costs\.toml.*{message}"):
        wu.Costs.read(tmp_path / "costs.toml")
