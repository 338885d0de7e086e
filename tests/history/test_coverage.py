"""A past that is not all there is refused, since its missing rows would pass for a quiet spell."""

import polars as pl
import pytest

import weighup as wu

AT = pl.col("at")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (pl.datetime(2024, 3, 6) > AT, r"ends at 2024-03-05 .*5 days before"),
        (pl.datetime(2024, 3, 9) < AT, "begins at 2024-03-09.*too late"),
        (
            ~AT.is_between(pl.datetime(2024, 3, 6), pl.datetime(2024, 3, 9)),
            r"no row for 3(\.\d)? days",
        ),
        (AT.is_null(), "no dated row"),
    ],
)
def test_a_past_with_a_stretch_missing_is_refused(card_advisor, earlier, today, rows, message):
    with pytest.raises(wu.InputError, match=message):
        card_advisor.decide(today, past=earlier.filter(rows))
    with pytest.raises(wu.InputError, match=message):
        card_advisor.decide_one(today.row(0, named=True), past=earlier.filter(rows))
    assert len(card_advisor.decide(today, past=earlier.filter(rows), allow_shift=True)) == len(
        today
    )


def test_a_history_model_needs_a_past(card_advisor, today):
    with pytest.raises(wu.InputError, match="past="):
        card_advisor.predict(today)
    with pytest.raises(wu.InputError, match="load_past"):
        card_advisor.decide_one(today.row(0, named=True))


def test_the_past_that_the_fit_asks_for_is_enough(card_advisor, payments, later):
    day = later.filter(pl.datetime(2024, 3, 29) < AT)
    reach = pl.duration(seconds=int(card_advisor.model.history.reach))
    enough = payments.filter(day["at"][0] - reach <= AT)
    assert card_advisor.predict(day, past=enough).equals(card_advisor.predict(day, past=payments))


def test_the_rows_of_one_case_s_keys_are_enough_for_it(card_advisor, earlier, today):
    case = today.head(1)
    own = earlier.filter(card=case["card"][0]), earlier.filter(terminal=case["terminal"][0])
    found = card_advisor.derive(case, past=pl.concat(own).unique())
    assert found.equals(card_advisor.derive(case, past=earlier))


def test_cases_that_outlast_the_known_outcomes_are_refused(card_advisor, earlier, later):
    with pytest.raises(wu.InputError, match="outcomes up to 2024-03-27"):
        card_advisor.decide(later.drop("fraud"), past=earlier)


def test_a_past_without_its_outcomes_is_refused(card_advisor, earlier, today):
    with pytest.raises(wu.InputError, match="no column 'fraud'"):
        card_advisor.decide(today, past=earlier.drop("fraud"))
    with pytest.raises(wu.InputError, match="there are none"):
        card_advisor.decide(today, past=earlier.with_columns(fraud=None))
    with pytest.raises(wu.InputError, match="not 'chargeback'"):
        card_advisor.decide(
            today, past=earlier.with_columns(pl.col("fraud").replace("yes", "chargeback"))
        )


def test_a_sample_of_later_cases_is_not_taken_for_all_that_happened(card_advisor, earlier, later):
    with pytest.raises(wu.InputError, match="only some of the rows"):
        card_advisor.decide(later.gather_every(30), past=earlier)


def test_keys_that_are_written_otherwise_are_refused(card_advisor, earlier, today):
    with pytest.raises(wu.InputError, match=r"Only 0 of .* have their card"):
        card_advisor.decide(today, past=earlier.with_columns(card="c" + pl.col("card").cast(str)))


def test_times_of_day_that_were_lost_are_refused(card_advisor, earlier, today):
    with pytest.raises(wu.InputError, match="without times of day"):
        card_advisor.decide(today.with_columns(AT.dt.date()), past=earlier)


def test_zoned_and_naive_times_are_not_mixed(card_advisor, earlier, today):
    zoned = today.with_columns(AT.dt.replace_time_zone("Asia/Tokyo"))
    with pytest.raises(wu.InputError, match="have a time zone"):
        card_advisor.decide(zoned, past=earlier)
    with pytest.raises(wu.InputError, match="have a time zone"):
        card_advisor.decide_one(zoned.row(0, named=True), past=earlier)


def test_times_in_two_zones_are_compared_as_instants(card_advisor, earlier, today):
    def in_zone(table, zone):
        return table.with_columns(AT.dt.replace_time_zone("UTC").dt.convert_time_zone(zone))

    found = card_advisor.derive(in_zone(today, "Asia/Tokyo"), past=in_zone(earlier, "America/Lima"))
    assert found.equals(card_advisor.derive(today, past=earlier))


def test_amounts_in_other_units_in_the_past_stop_a_batch(card_advisor, earlier, today):
    with pytest.raises(wu.InputError, match="unlike the training data"):
        card_advisor.decide(today, past=earlier.with_columns(pl.col("amount") * 100))
