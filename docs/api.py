"""Print the API reference, from the docstrings."""

import inspect
import re

from weighup import catalog

SECTIONS = {
    "The main job and other commands": ("advisor", "history", "tasks", "reporting"),
    "In service": ("service", "exporting"),
    "Decisions": ("decisions",),
    "Distributions": ("distributions",),
    "Tables and files": ("data", "storage"),
    "Encoders": ("features",),
    "Supervised learning": ("supervised", "transduction"),
    "Networks": ("neural",),
    "Learning without labels": ("unsupervised", "recommendation", "link_prediction"),
    "Assessment": ("assessment", "model_selection"),
    "Over time": ("sequential",),
    "Solvers and errors": ("optimize", "errors"),
}


def signature(name, function):
    """Without annotations, which differ between versions of Python."""
    given = inspect.signature(function)
    plain = [p.replace(annotation=p.empty) for p in given.parameters.values() if p.name != "self"]
    return name + str(given.replace(parameters=plain, return_annotation=given.empty))


def prose(text):
    """Examples and NumPy's lists of parameters are set as they are written."""
    blocks = inspect.cleandoc(text).split("\n\n")
    return "\n\n".join(
        f"```text\n{b}\n```" if re.match(r">>>|Parameters| ", b) else b for b in blocks
    )


def methods(kind):
    own = [base for base in kind.__mro__ if base.__module__.startswith("weighup")]
    for name in sorted({name for base in own for name in vars(base) if name[0] != "_"}):
        found = [vars(base)[name] for base in own if name in vars(base)]
        function = getattr(found[0], "fn", None) or getattr(found[0], "__func__", found[0])
        if inspect.isfunction(function):
            told = next((each.__doc__ for each in [function, *found[1:]] if each.__doc__), "")
            first = " ".join(told.split("\n\n")[0].split())
            yield f"- `{signature(name, function).replace('cls, ', '')}` {first}".rstrip()


def entry(name):
    thing = catalog.resolve(name)
    is_error = inspect.isclass(thing) and issubclass(thing, Exception)
    parts = [f"### {name}", "" if is_error else f"`{signature(name, thing)}`", prose(thing.__doc__)]
    return "\n\n".join(
        filter(None, [*parts, "\n".join(methods(thing) if inspect.isclass(thing) else ())])
    )


def page():
    parts = [
        "# API reference",
        "`make api` writes this page from the docstrings. Each name is `weighup`'s.",
    ]
    for title, packages in SECTIONS.items():
        names = [
            name for name, module in catalog.PUBLIC.items() if module.split(".")[0] in packages
        ]
        parts += [f"## {title}", *map(entry, names)]
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(page())
