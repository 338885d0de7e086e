"""A look-alike pool loses the rows that are seeds, and no others."""

import numpy as np
import pandas as pd
import pytest

import weighup as wu


def firms(count, seed, staff=3.0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "staff": random.lognormal(staff, 0.5, count).round(2),
            "margin": random.normal(0.1, 0.05, count).round(4),
            "trade": random.choice(["food", "steel", "cloth"], count),
        }
    )


def ranked(seeds, pool, folder, **options):
    seeds.to_csv(folder / "seeds.csv", **options)
    pool.to_csv(folder / "pool.csv", **options)
    return wu.lookalike(folder / "seeds.csv", folder / "pool.csv")


NUMBERINGS = {
    "pandas": lambda table: table,
    "from 1": lambda table: table.set_axis(table.index + 1),
    "named id": lambda table: table.set_axis(table.index + 1).rename_axis("id"),
    "filtered and sorted": lambda table: table.set_axis(2 * table.index[::-1]),
    "saved twice": lambda table: table.reset_index(names="Unnamed: 0"),
    "stacked": lambda table: table.set_axis(table.index % 100),
}


@pytest.mark.parametrize("numbered", NUMBERINGS.values(), ids=NUMBERINGS)
def test_row_numbers_change_nothing(numbered, tmp_path):
    pool = firms(300, seed=0)
    seeds = pd.concat([firms(53, seed=1, staff=3.8), pool[200:207]], ignore_index=True)
    plain = ranked(seeds, pool, tmp_path, index=False)
    found = ranked(numbered(seeds), numbered(pool), tmp_path)
    assert (found.seeds_in_pool, plain.seeds_in_pool) == (7, 7)
    np.testing.assert_allclose(found.table["score"], plain.table["score"])


@pytest.mark.parametrize("rows", [slice(0, 40), slice(5, 245, 6)])
def test_the_pools_own_numbers_find_seeds_whose_other_cells_have_since_changed(rows, tmp_path):
    pool = firms(300, seed=2)
    seeds = pool[rows].assign(staff=lambda table: table["staff"] + 1, margin=0.3)
    assert ranked(seeds, pool, tmp_path).seeds_in_pool == 40


def test_a_list_of_ids_is_looked_up_by_them_and_not_by_its_row_numbers(tmp_path):
    pool = firms(300, seed=3).assign(firm_id=[f"F{k}" for k in range(300)])
    seeds = pool.nlargest(30, "staff")[["firm_id"]].reset_index(drop=True)
    found = ranked(seeds, pool, tmp_path, index_label="row")
    assert set(found.table["firm_id"]) == set(pool["firm_id"]) - set(seeds["firm_id"])


def test_tables_that_share_only_their_row_numbers_are_refused(tmp_path):
    with pytest.raises(wu.InputError, match="numbers each file's own rows"):
        ranked(firms(30, seed=4).add_prefix("old_"), firms(300, seed=5), tmp_path)


def test_seeds_are_read_in_the_pools_unit(tmp_path):
    years = np.random.default_rng(6).integers(1, 9, 300)
    pool = firms(300, seed=6).assign(term=[f"{12 * count} months" for count in years])
    seeds = pool[:30].assign(term=[f"{count} years" for count in years[:30]])
    assert ranked(seeds, pool, tmp_path, index=False).seeds_in_pool == 30
