"""The OpenAPI description of a served model, made from its columns."""

from typing import Any

from weighup.advisor.case_columns import CaseColumn
from weighup.data.decision_log import DECISION_ID, PROPENSITY
from weighup.service import bodies, retries
from weighup.service.served_model import DECISION_ID_PATTERN, MODEL_ID, ServedModel

Schema = dict[str, Any]

MOST_REASONS = 100
_MOST_EXAMPLES = 20
_TEXT = {"type": "string", "maxLength": bodies.MOST_CHARACTERS}
_DESCRIPTIONS = {
    "number": "A number. Text is read as in a table, so '$1,200' will do.",
    "date": "A date or a moment, best as 2024-01-31 or 2024-01-31T14:05:00+01:00.",
    "category": "A category. One that was not seen in training is allowed, and gets a note.",
    "content": "A text, or a list of tags.",
}
_RETRIES = "A request that comes again with this key, within a day, gets its first answer."
_REFUSALS = {
    "401": "The bearer token is missing or wrong.",
    "403": "Without a token, only programs on the server's own machine are answered.",
    "413": "The body, the list or an object is too large.",
    "422": "A record is unusable. None of the request's records was taken.",
    "503": "The server cannot write its log or its state. Nothing was decided or recorded.",
}


def openapi(model: ServedModel, has_token: bool) -> Schema:
    reasons = {"type": "integer", "minimum": 0, "maximum": MOST_REASONS, "default": 0}
    decide = _post("Give each case's least-cost action.", "Case", _one_or_many("Answer"))
    key = {"type": "string", "minLength": 1, "maxLength": retries.MOST_KEY_CHARACTERS}
    decide["parameters"] = [
        {"name": "reasons", "in": "query", "schema": reasons},
        {"name": retries.HEADER, "in": "header", "schema": key, "description": _RETRIES},
    ]
    if model.queries:
        decide["description"] = f"Send all the rows of a {model.queries.among!r} as one list."
    health = _json({"type": "object", "required": ["status"]})
    paths = {
        "/decide": {"post": decide},
        "/health": {"get": _get("Say whether it can decide.", {"200": health, "503": health})},
        "/metrics": {"get": _get("Counts for Prometheus.", {"200": {"text/plain": {}}})},
    }
    schemas = {"Case": _case(model), "Answer": _answer(model), "Refusal": _refusal()}
    if model.has_ids:
        recorded = {"type": "object", "properties": {"recorded": {"type": "integer"}}}
        paths["/outcomes"] = {"post": _post("Record late outcomes.", "Outcome", recorded)}
        schemas["Outcome"] = _outcome(model)

    description: Schema = {
        "openapi": "3.1.0",
        "info": {"title": f"Decisions on {model.model.outcome.name}", "version": model.id},
        "paths": paths,
        "components": {"schemas": schemas},
    }
    if has_token:
        bearer = {"type": "http", "scheme": "bearer"}
        description["components"]["securitySchemes"] = {"token": bearer}
        description["security"] = [{"token": []}]
        paths["/health"]["get"]["security"] = []
    return description


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _one_or_many(name: str) -> Schema:
    many = {"type": "array", "items": _named(name), "maxItems": bodies.MOST_RECORDS}
    return {"oneOf": [_named(name), many]}


def _json(schema: Schema) -> Schema:
    return {"application/json": {"schema": schema}}


def _get(summary: str, contents: dict[str, Schema]) -> Schema:
    responses = {
        status: {"description": _REFUSALS.get(status, "Done."), "content": content}
        for status, content in contents.items()
    }
    return {"summary": summary, "responses": responses}


def _post(summary: str, takes: str, gives: Schema) -> Schema:
    refusals = dict.fromkeys(_REFUSALS, _json(_named("Refusal")))
    body = {"required": True, "content": _json(_one_or_many(takes))}
    return _get(summary, {"200": _json(gives), **refusals}) | {"requestBody": body}


def _cell(examples: list[str]) -> Schema:
    schema: Schema = _TEXT | {"type": ["number", "string", "boolean", "null"]}
    return schema | {"examples": examples} if 0 < len(examples) <= _MOST_EXAMPLES else schema


def _cell_of(column: CaseColumn) -> Schema:
    schema = _cell(column.levels)
    if column.takes_lists:
        schema["type"].append("array")
        schema |= {"items": _TEXT, "maxItems": bodies.MOST_ITEMS}
    if column.learned and (description := _DESCRIPTIONS.get(column.learned.value_kind)):
        schema["description"] = description
    return schema


def _case(model: ServedModel) -> Schema:
    return {
        "type": "object",
        "description": "Null is a value that is unknown. Other keys are ignored, unless IDs.",
        "properties": {column.name: _cell_of(column) for column in model.columns},
        "required": [column.name for column in model.columns if column.is_required],
    }


def _answer(model: ServedModel) -> Schema:
    names = list(model.blank_answer)
    own = names[names.index("action") :]  # any before it are IDs
    properties: Schema = {name: {"type": ["number", "null"]} for name in own}
    if model.costs.actions and not model.costs.choice:
        properties["action"] = {"enum": [*model.costs.actions, None]}
    for name in own[own.index("reasons") :]:
        properties[name] = {"type": ["string", "null"]}
    if model.queries:
        properties["rank"] = {"type": "integer", "minimum": 1}
    properties[MODEL_ID] = {"type": "string"}
    if model.exploration:
        properties[PROPENSITY] = {"type": "number", "description": "The chance of this action."}
    if model.has_ids:
        properties[DECISION_ID] = {"type": "string", "description": "For POST /outcomes."}
    return {"type": "object", "properties": properties, "required": list(properties)}


def _outcome(model: ServedModel) -> Schema:
    outcome = model.model.outcome
    properties = {
        DECISION_ID: {"type": "string", "pattern": f"^{DECISION_ID_PATTERN}$"},
        outcome.name: _cell(outcome.labels),
    }
    if outcome.duration:
        properties[outcome.duration] = _cell([])
    return {"type": "object", "properties": properties, "required": list(properties)}


def _refusal() -> Schema:
    properties = {
        "error": {"type": "string"},
        "column": {"type": ["string", "null"]},
        "index": {"type": "integer", "description": "The record's place in the list, from 0."},
    }
    return {"type": "object", "properties": properties, "required": ["error", "column"]}
