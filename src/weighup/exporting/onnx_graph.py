"""Expressions as an ONNX graph. Every value is a vector of doubles, truths or texts.

It has an entry for each case or, if it depends on a `variant`, for each variant of each case.
"""

import math
import re
from functools import reduce
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from weighup.expressions import form
from weighup.expressions.form import Curve, Expression, NotExportableError, Spellings, Trees

_OPSET, _ML_OPSET, _IR_VERSION = 21, 5, 10
_ML = "ai.onnx.ml"
#: Of more levels only the usual spellings are known, as a pattern would be too large.
_MOST_IN_PATTERN = 3000
_SPACE = r"[\s\xa0]"  # a no-break space too
_BRANCH_AT_MOST = 0

_OPERATORS = {
    "subtract": "Sub",
    "multiply": "Mul",
    "exp": "Exp",
    "floor": "Floor",
    "abs": "Abs",
    "less": "Less",
    "at_most": "LessOrEqual",
    "equal": "Equal",
    "is_missing": "IsNaN",
    "and": "And",
    "not": "Not",
    "where": "Where",
}
_OF_MANY = {"add": "Add", "or": "Or"}


def to_onnx(outputs: dict[str, Expression], columns: list[str], about: dict[str, str]) -> bytes:
    """The inputs follow the order of the `columns`. `about` becomes the model's metadata."""
    graph = _Graph(outputs)
    order = sorted(
        graph.inputs,
        key=lambda name: (name not in columns, name in columns and columns.index(name)),
    )
    inputs = [helper.make_tensor_value_info(name, graph.inputs[name], ["rows"]) for name in order]
    whole = helper.make_graph(graph.nodes, "weighup", inputs, graph.outputs, graph.constants)
    opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_ML, _ML_OPSET)]
    model = helper.make_model(
        whole, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="weighup"
    )
    helper.set_model_props(model, about)
    content: bytes = model.SerializeToString()
    return content


class _Graph:
    def __init__(self, outputs: dict[str, Expression]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: dict[str, int] = {}
        self.outputs: list[onnx.ValueInfoProto] = []
        #: Each expression's value, and the variants that it has an entry for, if any.
        self.values: dict[Expression, str] = {}
        self.scopes: dict[Expression, Expression | None] = {}
        #: For each `variant`, the case of each of its entries.
        self.cases: dict[Expression, str] = {}
        self.repeated: dict[tuple[Expression, Expression], str] = {}
        self.numbers: dict[str, str] = {}

        for node in form.in_order(outputs.values()):
            scopes = (self.scopes[operand] for operand in node.operands)
            scope = next((each for each in scopes if each is not None), None)
            self.values[node] = self._value(
                node, [self._within(each, scope) for each in node.operands]
            )
            self.scopes[node] = {"variant": node, "greatest": None}.get(node.operation, scope)
        if clash := self.inputs.keys() & outputs.keys():
            raise NotExportableError(
                f"The column {min(clash)!r} has the name of an output, which ONNX does not allow. "
                "Rename it, and fit again."
            )
        for name, node in outputs.items():
            kind = TensorProto.STRING if node.operation == "label" else TensorProto.DOUBLE
            self.nodes.append(
                helper.make_node("Identity", [self._whole(self.values[node])], [name])
            )
            self.outputs.append(helper.make_tensor_value_info(name, kind, ["rows"]))

    def _new(self, operator: str, *operands: str, **attributes: Any) -> str:
        name = f"weighup/{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, operands, [name], **attributes))
        return name

    def _array(self, values: Any, dtype: Any = np.float64) -> str:
        name = f"weighup/constant/{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def _scalar(self, value: float) -> str:
        key = repr(float(value))
        if key not in self.numbers:
            self.numbers[key] = self._array(value)
        return self.numbers[key]

    def _input(self, column: str, kind: int) -> str:
        if self.inputs.setdefault(column, kind) != kind:
            raise NotExportableError(
                f"The costs read {column!r} both as a number and as a name, and an input has one "
                "type. Write it one way."
            )
        return column

    def _whole(self, value: str, like: str | None = None) -> str:
        """A value that may be one constant, with an entry for each case, or for each of another."""
        return self._new("Expand", value, self._new("Shape", like or next(iter(self.inputs))))

    def _within(self, node: Expression, scope: Expression | None) -> str:
        if scope is None or node.is_constant or self.scopes[node] is scope:
            return self.values[node]
        if (node, scope) not in self.repeated:
            whole = self._whole(self.values[node])
            self.repeated[node, scope] = self._new("Gather", whole, self.cases[scope])
        return self.repeated[node, scope]

    def _value(self, node: Expression, operands: list[str]) -> str:
        operation = node.operation
        if operation in _OPERATORS:
            return self._new(_OPERATORS[operation], *operands)
        if operation in _OF_MANY:
            return reduce(lambda a, b: self._new(_OF_MANY[operation], a, b), operands)
        value: str = getattr(self, f"_{operation}")(node, *operands)
        return value

    def _unless(self, condition: str, value: str) -> str:
        return self._new("Where", condition, self._scalar(math.nan), value)

    def _column(self, vector: str) -> str:
        return self._new("Unsqueeze", vector, self._array([1], np.int64))

    def _constant(self, node: Expression) -> str:
        return (
            self._array(node.data, bool) if isinstance(node.data, bool) else self._scalar(node.data)
        )

    def _number(self, node: Expression) -> str:
        return self._input(node.data, TensorProto.DOUBLE)

    def _moment(self, node: Expression) -> str:
        return self._input(node.data[0], TensorProto.DOUBLE)

    def _spelled(self, node: Expression) -> str:
        given: Spellings = node.data
        cell = self._input(given.column, TensorProto.STRING)
        usual = {
            spelling: value
            for text, value in given.loose.items()
            for spelling in (text, text.upper(), text.title(), text.capitalize())
        }
        usual |= given.exact
        values = [given.others, *given.loose.values(), *usual.values()]
        place = self._array(0, np.int64)
        if len(given.loose) <= _MOST_IN_PATTERN:
            place = self._loose_place(cell, list(given.loose), place)
        if usual:
            exact = self._new(
                "LabelEncoder",
                cell,
                domain=_ML,
                keys_strings=list(usual),
                values_int64s=list(range(1 + len(given.loose), len(values))),
                default_int64=0,
            )
            place = self._new("Max", place, exact)
        return self._new("Gather", self._array(values), self._whole(place))

    def _loose_place(self, cell: str, texts: list[str], place: str) -> str:
        """Counted from 1. ONNX cannot trim a text, so a pattern finds each bit of the position."""
        escaped = [
            re.sub(r"[\x00-/:-@\[-`{-\x7f]", lambda m: f"\\x{ord(m[0]):02x}", text)
            for text in texts
        ]
        escaped = [text.replace(r"\x20", f"{_SPACE}+") for text in escaped]
        for bit in range(len(texts).bit_length()):
            those = "|".join(text for at, text in enumerate(escaped, 1) if at >> bit & 1)
            found = self._new("RegexFullMatch", cell, pattern=f"(?i){_SPACE}*(?:{those}){_SPACE}*")
            found = self._new("Cast", found, to=TensorProto.INT64)
            place = self._new("Add", place, self._new("Mul", found, self._array(2**bit, np.int64)))
        return place

    def _divide(self, node: Expression, above: str, below: str) -> str:
        return self._unless(
            self._new("Equal", below, self._scalar(0)), self._new("Div", above, below)
        )

    def _log(self, node: Expression, value: str) -> str:
        return self._unless(
            self._new("LessOrEqual", value, self._scalar(0)), self._new("Log", value)
        )

    def _power(self, node: Expression, base: str, exponent: str) -> str:
        either = self._new("IsNaN", self._new("Add", base, exponent))
        return self._unless(either, self._new("Pow", base, exponent))

    def _filled(self, node: Expression, value: str, instead: str) -> str:
        return self._new("Where", self._new("IsNaN", value), instead, value)

    def _is_among(self, node: Expression, value: str) -> str:
        tests = [self._new("Equal", value, self._scalar(each)) for each in node.data]
        return reduce(lambda a, b: self._new("Or", a, b), tests)

    def _choose(self, node: Expression, place: str, *values: str) -> str:
        chosen = self._scalar(math.nan)
        for at, value in enumerate(values):
            chosen = self._new("Where", self._new("Equal", place, self._scalar(at)), value, chosen)
        return chosen

    def _entry(self, place: str, values: str, count: int) -> str:
        """Of `count` entries. The last is for a missing position, or one beyond the others."""
        last = self._scalar(count - 1)
        known = self._new("Where", self._new("Less", place, last), place, last)
        return self._new("Gather", values, self._new("Cast", known, to=TensorProto.INT64))

    def _label(self, node: Expression, place: str) -> str:
        return self._entry(place, self._array([*node.data, ""], object), len(node.data) + 1)

    def _table(self, node: Expression, place: str) -> str:
        return self._entry(place, self._array(node.data), len(node.data))

    def _curve(self, node: Expression, x: str) -> str:
        line: Curve = node.data
        inside = self._new("Clip", x, self._scalar(line.knots[0]), self._scalar(line.knots[-1]))
        passed = self._new("GreaterOrEqual", self._column(inside), self._array(line.knots))
        counted = self._new("Cast", passed, to=TensorProto.INT32)
        piece = self._new("ReduceSum", counted, self._array([1], np.int64), keepdims=0)
        slopes = np.append(np.diff(line.values) / np.diff(line.knots), 0)
        knot, value, slope = (
            self._new("Gather", self._array(np.append(0, each)), piece)
            for each in (line.knots, line.values, slopes)
        )
        y = self._new("Add", value, self._new("Mul", slope, self._new("Sub", inside, knot)))
        return self._new("Where", self._new("IsNaN", x), self._scalar(line.of_missing), y)

    def _trees(self, node: Expression, *features: str) -> str:
        given: Trees = node.data
        pairs = zip(features, node.operands, strict=True)
        like = next((value for value, operand in pairs if not operand.is_constant), None)
        matrix = self._new(
            "Concat", *(self._column(self._whole(x, like)) for x in features), axis=1
        )
        left, right = given.children.T
        scores = self._new(
            "TreeEnsemble",
            matrix,
            domain=_ML,
            n_targets=1,
            tree_roots=given.roots.tolist(),
            nodes_featureids=given.feature.tolist(),
            nodes_modes=numpy_helper.from_array(np.full(len(left), _BRANCH_AT_MOST, np.uint8)),
            nodes_splits=numpy_helper.from_array(given.threshold),
            nodes_missing_value_tracks_true=(~given.missing_right).astype(int).tolist(),
            nodes_trueleafs=(left < 0).astype(int).tolist(),
            nodes_truenodeids=np.where(left < 0, ~left, left).tolist(),
            nodes_falseleafs=(right < 0).astype(int).tolist(),
            nodes_falsenodeids=np.where(right < 0, ~right, right).tolist(),
            leaf_targetids=[0] * len(given.values),
            leaf_weights=numpy_helper.from_array(np.ascontiguousarray(given.values)),
        )
        return self._new("Squeeze", scores, self._array([1], np.int64))

    def _variant(self, node: Expression, *conditions: str) -> str:
        of_groups = self._new("Concat", *(self._column(self._whole(c)) for c in conditions), axis=1)
        groups = self._array(np.repeat(np.arange(len(node.data)), node.data), np.int64)
        found = self._new("NonZero", self._new("Gather", of_groups, groups, axis=1))
        self.cases[node] = self._new("Gather", found, self._array(0, np.int64))
        numbers = self._new("Gather", found, self._array(1, np.int64))
        return self._new("Cast", numbers, to=TensorProto.DOUBLE)

    def _greatest(self, node: Expression, value: str, variant: str) -> str:
        lowest = self._scalar(-math.inf)
        known = self._whole(self._filled(node, value, lowest), variant)
        cases = self.cases[node.operands[1]]
        found = self._new("ScatterElements", self._whole(lowest), cases, known, reduction="max")
        return self._unless(self._new("Equal", found, lowest), found)
