"""Writing a self-contained HTML page. Every piece of a user's text in it is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from weighup.data.files import FilePath, replacing
from weighup.wording import amount, counted, outcome_label, percent


def write_page(template: str, out: FilePath, **context: Any) -> None:
    templates = Environment(
        loader=PackageLoader("weighup.reporting", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"amount": amount, "percent": percent, "counted": counted}
    templates.globals["outcome_label"] = outcome_label
    page = templates.get_template(template).render(context)
    with replacing(out, "page") as stream:
        stream.write(page.encode(errors="replace"))
