from functools import partial

import pytest

from weighup.data.lookahead import ahead


def test_results_come_in_order_and_few_are_begun_early():
    begun = []

    def task(number):
        begun.append(number)
        return number

    for wanted, found in enumerate(ahead(partial(task, number) for number in range(50))):
        assert found == wanted >= max(begun) - 4


def test_the_first_error_is_raised_in_its_turn():
    results = ahead(partial(divmod, 6, number) for number in (2, 0, 3, None))
    assert next(results) == (3, 0)
    with pytest.raises(ZeroDivisionError):
        next(results)
