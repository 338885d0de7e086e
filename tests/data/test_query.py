import traceback
from datetime import UTC, datetime

import numpy as np
import pytest

import weighup as wu
from weighup.data.read import open_table


@pytest.fixture
def server(postgresql):
    return postgresql


def column(server, kind, *cells):
    rows = ", ".join("(NULL)" if cell is None else f"('{cell}')" for cell in cells)
    sql = f"SELECT cell::{kind} AS x FROM (VALUES {rows}) AS t (cell)"
    return open_table(wu.Query(server, sql), decimal=",")


def test_a_url_object_keeps_its_password(server):
    assert wu.read_table(wu.Query(server, "SELECT 1 AS x")).rows() == [(1,)]
    with pytest.raises(wu.InputError, match="password authentication failed"):
        wu.read_table(wu.Query(server.set(password="wrong"), "SELECT 1"))


@pytest.mark.parametrize(
    ("kind", "cells", "numbers"),
    [
        ("numeric(9, 3)", ["1.375", None, "12.5"], [1.375, np.nan, 12.5]),
        ("numeric", ["1.375", "NaN", "Infinity", "1e-50"], [1.375, np.nan, np.inf, 1e-50]),
        ("float8", ["1.375", "NaN"], [1.375, np.nan]),
        ("real", ["1.375"], [1.375]),
        ("interval", ["1 day 1 second", None], [86_401, np.nan]),
        ("time", ["14:30", "24:00"], [14.5, 24]),
        ("timetz", ["14:30+05:30"], [14.5]),
    ],
)
def test_postgres_numbers_keep_their_values(server, kind, cells, numbers):
    table = column(server, kind, *cells)
    assert table.kind("x") == "number"
    np.testing.assert_array_equal(table.numbers("x").values, numbers)


@pytest.mark.parametrize(
    ("kind", "cell", "text"),
    [
        ("numeric(30)", "123456789012345678901234567890", None),
        ("bigint", "9007199254740993", None),
        ("uuid", "0e5f3a1c-9b7d-4c21-8f06-d2a4b6c8e0f1", None),
        ("inet", "192.0.2.7", None),
        ("cidr", "192.0.2.0/24", None),
        ("macaddr", "08:00:2b:01:02:03", None),
        ("int4range", "[1,5)", "[1, 5)"),
        ("daterange", "[2024-01-01,2024-02-01)", "[2024-01-01, 2024-02-01)"),
        ("boolean", "true", None),
        ("text[]", "{red,blue}", "red|blue"),
        ("inet[]", "{192.0.2.7}", "192.0.2.7"),
        ("jsonb", '{"a": 1}', "{'a': 1}"),
        ("date", "infinity", None),
        ("timestamptz", "-infinity", None),
    ],
)
def test_postgres_ids_and_labels_keep_their_text_however_late_they_come(server, kind, cell, text):
    table = column(server, kind, *[None] * 1500, cell)
    assert table.text("x").drop_nulls().to_list() == [text or cell]


def test_postgres_times_have_the_servers_clock(server):
    table = column(server, "timestamptz", "2024-03-25 09:00+00", "infinity")
    assert table.dates("x").values[0] == datetime(2024, 3, 25, 9, tzinfo=UTC).timestamp()
    assert table.clock("x").values[0] == datetime(2024, 3, 25, 14, 30, tzinfo=UTC).timestamp()
    assert list(table.dates("x").unreadable) == [1]


def test_unused_postgres_columns_stop_no_decision(server, advisor):
    case = {"income": [1250.125], "age": [30], "region": ["NA"], "amount": [900]}
    sql = """
        SELECT 1250.125 AS income, 30 AS age, 'NA' AS region, 900::money AS amount,
            'NaN'::numeric AS a, '\\xff00'::bytea AS b, '(1,2)'::point AS c, ROW(1, 'x') AS d,
            '{{1,2},{3,4}}'::int[] AS e, '[1, "x", {}]'::json AS f, '{infinity}'::date[] AS g,
            '0044-03-15 BC'::date AS h, 1 AS twice, 2 AS twice
    """
    assert advisor.decide(wu.Query(server, sql), reasons=0).equals(advisor.decide(case, reasons=0))


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://analyst:{}",
        "postgresql://analyst:{}/loans",
        "postgresql://analyst:first@{}@127.0.0.1/loans",
        "postgresql:/analyst:{}@127.0.0.1/loans",
        "host=127.0.0.1 user=analyst password={}",
    ],
)
def test_a_faulty_address_is_refused_without_showing_its_password(address):
    query = wu.Query(address.format("hunter2"), "SELECT 1")
    with pytest.raises(wu.InputError, match="not of the form") as failure:
        wu.read_table(query)
    assert "hunter2" not in "".join(traceback.format_exception(failure.value))
