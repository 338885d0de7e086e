"""Expressions as one SQL query.

SQL cannot name a value within a SELECT. So the query is a chain of steps, each a SELECT over the
last, which works out the values that are used more than once and hands on those still needed.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from sqlglot import exp

from weighup.exporting.sql_functions import FAR
from weighup.exporting.sql_terms import CASES, Terms, cell_of
from weighup.expressions import form
from weighup.expressions.form import Expression, NotExportableError

#: By their names for `--dialect`, SQLGlot's.
DIALECTS = {"sqlite": "sqlite", "postgresql": "postgres", "duckdb": "duckdb"}

_ROW = "case_number"
_MOST_COLUMNS = 1600  # of one step, as PostgreSQL allows
_MOST_SPLITS = 3_000_000
#: A value gets a column if it is larger than this and used again, or deeper than that.
_LARGEST_REPEATED, _DEEPEST = 9, 6
_CELLS = ("number", "moment", "spelled")
_FUNCTIONS = ("table", "curve", "trees")


@dataclass
class _Step:
    """`made` has its new columns, and `reads` the older ones that those and its filter need."""

    made: dict[str, exp.Expr] = field(default_factory=dict)
    reads: set[str] = field(default_factory=set)
    #: A table of variants to join, and the condition that its rows must meet.
    joined: str | None = None
    condition: exp.Expr | None = None


def to_sql(outputs: dict[str, Expression], ids: list[str], table: str, dialect: str) -> str:
    """Without `ids`, the rows are numbered from 1."""
    return _Query(outputs, DIALECTS[dialect]).written(ids, table)


class _Query:
    def __init__(self, outputs: dict[str, Expression], dialect: str) -> None:
        self.dialect = dialect
        self.terms = Terms(dialect)
        self.outputs = dict(zip(outputs, _without_null_features([*outputs.values()]), strict=True))
        self.nodes = form.in_order(self.outputs.values())
        splits = sum(len(node.data.feature) for node in self.nodes if node.operation == "trees")
        if splits > _MOST_SPLITS:
            raise NotExportableError(
                f"The query would have {splits:,} branches, and the limit is {_MOST_SPLITS:,}. "
                "Export to ONNX, or fit with --model additive."
            )
        self.names = {node: f"v{place}" for place, node in enumerate(self._to_name())}
        self.done: set[Expression] = set()
        self.steps: list[_Step] = []
        self.variant_tables: list[exp.CTE] = []
        #: The variants that the rows now stand for, if any.
        self.open: Expression | None = None

    def _to_name(self) -> list[Expression]:
        uses = Counter(operand for node in self.nodes for operand in node.operands)
        named = {
            each for node in self.nodes if node.operation in _FUNCTIONS for each in node.operands
        }
        named |= {
            each for node in self.nodes if node.operation == "variant" for each in node.operands
        }
        sizes: dict[Expression, int] = {}
        depths: dict[Expression, int] = {}
        for node in self.nodes:
            inner = [each for each in node.operands if each not in named]
            sizes[node] = 1 + sum(sizes[each] for each in inner) + len(node.operands) - len(inner)
            if node.operation in _FUNCTIONS:
                sizes[node] += _LARGEST_REPEATED
            depths[node] = 1 + max((depths[each] for each in inner), default=0)
            is_repeated = uses[node] > 1 and sizes[node] > _LARGEST_REPEATED
            is_special = node.operation in (*_CELLS, "variant", "greatest", "trees")
            if is_repeated or is_special or depths[node] >= _DEEPEST:
                named.add(node)
        return [node for node in self.nodes if node in named]

    def _term(self, node: Expression, reads: set[str]) -> exp.Expr:
        """The node as a column, if it is one by now, or else written out."""
        if node in self.done:
            reads.add(self.names[node])
            return exp.column(self.names[node])
        operands = [self._term(operand, reads) for operand in node.operands]
        if node.operation not in ("greatest", "trees"):
            return self.terms.of(node, operands)
        value = operands[0] if node.operation == "greatest" else self.terms.of(node, operands)
        if self.open is not None and _needs_stand_in(self.open):
            is_real = exp.GTE(this=self._term(self.open, reads), expression=exp.Literal.number(0))
            value = exp.Case(ifs=[exp.If(this=is_real, true=value)])
        if node.operation == "trees":
            return value
        return exp.Window(this=exp.Max(this=value), partition_by=[exp.column(_ROW)])

    def _work_out(self, targets: list[Expression]) -> None:
        """Add the steps that make every column which these need. Each comes as late as it can."""
        needed = [node for node in _above(targets, self.done) if node not in self.done]
        distance = dict.fromkeys(needed, 0)  # in steps, from the end
        for node in reversed(needed):
            for operand in node.operands:
                if operand in distance:
                    own = distance[node] + (node in self.names)
                    distance[operand] = max(distance[operand], own)
        named = [node for node in needed if node in self.names]
        for level in sorted({distance[node] for node in named}, reverse=True):
            step, nodes = _Step(), [node for node in named if distance[node] == level]
            step.made = {self.names[node]: self._term(node, step.reads) for node in nodes}
            self.steps.append(step)
            self.done.update(nodes)

    def _in_variants(self, variant: Expression) -> None:
        """Repeat the rows, work out what is to be kept of the repetitions, and drop them again."""
        kept = [
            node
            for node in self.nodes
            if node.operation == "greatest" and node.operands[1] is variant
        ]
        # What is the same for all of a case's variants is worked out once, before.
        varying = {variant}
        for node in (inner := _above(kept, self.done)):
            if varying.intersection(node.operands):
                varying.add(node)
        shared = [node for node in inner if node in self.names and node not in varying]
        self._work_out([*variant.operands, *shared])

        name = f"variants_{len(self.variant_tables) + 1}"
        groups = np.repeat(np.arange(len(variant.data)), variant.data).tolist()
        rows = list(enumerate(groups))
        first = 0
        if _needs_stand_in(variant):
            first, rows = -1, [(-1, -1), *rows]
        alias = exp.TableAlias(
            this=exp.to_identifier(name), columns=[*map(exp.to_identifier, "ng")]
        )
        self.variant_tables.append(exp.CTE(this=exp.values(rows), alias=alias))

        step = _Step({self.names[variant]: exp.cast(exp.column("n"), "double")}, joined=name)
        branches = [
            exp.If(this=exp.Literal.number(group), true=self._term(condition, step.reads))
            for group, condition in enumerate(variant.operands)
        ]
        step.condition = exp.Case(this=exp.column("g"), ifs=branches, default=exp.true())
        self.steps.append(step)
        self.done.add(variant)
        self.open = variant
        self._work_out(kept)
        self.open = None
        step = _Step()
        step.condition = self._term(variant, step.reads).eq(first)
        self.steps.append(step)

    def written(self, ids: list[str], table: str) -> str:
        cells = [node for node in self.nodes if node.operation in _CELLS]
        first = _Step({_ROW: exp.Window(this=exp.RowNumber())})
        first.made |= {f"id{place}": cell_of(name) for place, name in enumerate(ids)}
        first.made |= {self.names[node]: self.terms.of(node, []) for node in cells}
        self.steps.append(first)
        self.done.update(cells)
        for node in self.nodes:
            if node.operation == "variant":
                self._in_variants(node)
        self._work_out(list(self.outputs.values()))

        last = _Step(reads={f"id{place}" for place in range(len(ids))})
        last.made = {
            f"out{k}": self._term(node, last.reads) for k, node in enumerate(self.outputs.values())
        }
        self.steps.append(last)
        shown = {f"id{place}": name for place, name in enumerate(ids)} or {_ROW: "row"}
        shown = {
            own: f"{name} (given)" if name in self.outputs else name for own, name in shown.items()
        }
        shown |= dict(zip(last.made, self.outputs, strict=True))

        chain = exp.select("*").from_(f"step_{len(self.steps)}")
        chain.set(
            "with_", exp.With(expressions=[*self.variant_tables, *self._ctes(table, {*shown})])
        )
        query = exp.select(
            *(
                exp.alias_(exp.column(own, "results"), exp.to_identifier(name, quoted=True))
                for own, name in shown.items()
            )
        )
        query = query.from_(chain.subquery("results", copy=False), copy=False)
        query = query.order_by(exp.column(_ROW, "results"), copy=False)
        return query.sql(self.dialect, copy=False) + "\n"

    def _ctes(self, table: str, wanted: set[str]) -> list[exp.CTE]:
        """From the last step back, so that each hands on only what the later ones read."""
        schema, _, name = table.rpartition(".")
        ctes = []
        for number, step in reversed(list(enumerate(self.steps, 1))):
            wanted = wanted | {_ROW}
            if len(wanted) > _MOST_COLUMNS:
                raise NotExportableError(
                    f"The query would need {len(wanted):,} columns at once, and databases allow "
                    f"{_MOST_COLUMNS:,}. Export to ONNX, or fit with fewer columns."
                )
            columns = [
                exp.alias_(step.made[own], own, copy=False) if own in step.made else exp.column(own)
                for own in sorted(wanted)
            ]
            source = exp.to_table(f"step_{number - 1}")
            if number == 1:
                source = exp.table_(name, db=schema or None, quoted=True, alias=CASES)
            select = exp.Select(expressions=columns).from_(source, copy=False)
            if step.joined:
                select = select.join(step.joined, join_type="cross", copy=False)
            if step.condition is not None:
                select = select.where(step.condition, copy=False)
            if self.dialect == "postgres" and (step.joined or number == 2):
                select = select.where(_seemingly_rare(), copy=False)
            # Otherwise a value that is used again would be written out again, and again.
            is_kept = self.dialect != "duckdb" or None
            alias = exp.TableAlias(this=exp.to_identifier(f"step_{number}"))
            ctes.append(exp.CTE(this=select, alias=alias, materialized=is_kept))
            wanted = (wanted - step.made.keys()) | step.reads
        return ctes[::-1]


def _needs_stand_in(variant: Expression) -> bool:
    """A case that may have no variant keeps its row as variant −1, which counts for nothing."""
    return variant.operands[0] is not form.TRUE


def _seemingly_rare() -> exp.Expr:
    """A condition that every row meets, but that PostgreSQL expects hardly any to.

    For many rows it would first compile the query to machine code, which takes it many minutes.
    """
    return exp.and_(*(f"{_ROW} * 0 + {k} = {k}" for k in range(4)))


def _above(targets: list[Expression], done: set[Expression]) -> list[Expression]:
    """`form.in_order`, without what only the nodes that are done are made of."""
    ordered = form.in_order(targets)
    wanted = set(targets)
    for node in reversed(ordered):
        if node in wanted and node not in done:
            wanted.update(node.operands)
    return [node for node in ordered if node in wanted]


def _without_null_features(outputs: list[Expression]) -> list[Expression]:
    """The same, with trees that read a missing value as a very low or a very high number."""
    rebuilt: dict[Expression, Expression] = {}
    sided: dict[tuple[Expression, int], Expression] = {}
    for node in form.in_order(outputs):
        operands, data = [rebuilt[operand] for operand in node.operands], node.data
        if node.operation == "trees":
            used, feature = np.unique(2 * data.feature + data.missing_right, return_inverse=True)
            keys = [(operands[each // 2], each % 2) for each in used.tolist()]
            operands = [
                sided.setdefault(key, form.filled(key[0], FAR if key[1] else -FAR)) for key in keys
            ]
            data = data._replace(feature=feature)
        rebuilt[node] = Expression(node.operation, tuple(operands), data) if operands else node
    return [rebuilt[output] for output in outputs]
