"""A dataclass whose methods are compiled on first use behaves as any other."""

import dataclasses
import inspect
import sys
import types

import pytest

from weighup.cli.deferred_methods import defer_dataclass_methods

SOURCE = """
from dataclasses import dataclass, field

@dataclass(frozen=True)
class Loan:
    "A sum that is lent."
    amount: float
    notes: tuple = field(default_factory=tuple)

    def __post_init__(self):
        if self.amount < 0:
            raise ValueError("negative")

class Renamed(Loan):
    def __init__(self, sum):
        super().__init__(sum)

@dataclass(frozen=True)
class Secured(Loan):
    security: str = "house"

@dataclass(slots=True)
class Count:
    "A running total."
    total: int = 0
"""


@pytest.fixture
def define(monkeypatch):
    """Runs SOURCE as the named module, with methods deferred for this test alone."""
    if hasattr(dataclasses, "_create_fn"):
        monkeypatch.setattr(dataclasses, "_create_fn", dataclasses._create_fn)
    defer_dataclass_methods()

    def define(name="weighup.loans"):
        module = types.ModuleType(name)
        monkeypatch.setitem(sys.modules, name, module)
        exec(SOURCE, vars(module))
        return module

    return define


def test_a_method_is_compiled_only_when_it_is_used(define):
    loans = define()
    assert inspect.isfunction(vars(loans.Loan)["__init__"]) == (sys.version_info >= (3, 13))
    loans.Loan(5)
    assert inspect.isfunction(vars(loans.Loan)["__init__"])


def test_other_packages_are_left_alone(define):
    assert inspect.isfunction(vars(define("their_loans").Loan)["__init__"])


def test_instances_compare_hash_and_print(define):
    loans = define()
    assert loans.Loan(5) == loans.Loan(5) != loans.Loan(6)
    assert len({loans.Loan(5), loans.Loan(5)}) == 1
    assert repr(loans.Secured(5)) == "Secured(amount=5, notes=(), security='house')"
    assert dataclasses.replace(loans.Count(), total=2).total == 2


def test_a_frozen_instance_refuses_changes(define):
    loan = define().Loan(5)
    with pytest.raises(dataclasses.FrozenInstanceError):
        loan.amount = 6
    with pytest.raises(dataclasses.FrozenInstanceError):
        del loan.amount


def test_a_subclass_may_be_the_first_to_use_a_method(define):
    loans = define()
    assert loans.Renamed(sum=5).amount == 5
    assert loans.Renamed(sum=6).amount == 6
    with pytest.raises(ValueError, match="negative"):
        loans.Loan(amount=-1)


def test_the_constructor_has_its_signature_and_its_name(define):
    loans = define()
    assert list(inspect.signature(loans.Loan).parameters) == ["amount", "notes"]
    with pytest.raises(TypeError, match=r"Loan.__init__\(\) missing"):
        loans.Loan()
