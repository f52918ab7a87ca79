"""Write a page for each public name, and link every mention of that name to it.

book/api.md says which names are public. The directive `{api} MODULE` stands for all of the module's
`__all__`, and `{api} MODULE NAME ...` for those names alone.
"""

import inspect
import re
from collections import defaultdict
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.util.docutils import SphinxDirective

BOOK = Path(__file__).parents[1]
#: What scikit-learn's base classes add for routing metadata, which would bury our own methods.
ROUTING = re.compile(r"get_metadata_routing|set_\w+_request")
COMMON_IMPORTS = {"Path": "from pathlib import Path", "np": "import numpy as np"}
#: Classes whose other members serve only the rest of the package.
ONLY = {
    "Optimizer": ["ask", "cancel", "close", "pending", "result", "tell"],
    "TableModel": ["classes_", "predict", "predict_proba"],
}


def names_in(module: str, *names: str) -> list[str]:
    return [f"{module}.{name}" for name in names or import_module(module).__all__]


@cache
def public_names() -> list[str]:
    lines = re.findall(r"^```\{api\} (.+)$", (BOOK / "api.md").read_text("utf-8"), re.MULTILINE)
    return [name for line in lines for name in names_in(*line.split())]


def members(cls: type) -> list[str]:
    """Return the methods and properties that condvm or scikit-learn gives a class, but no field."""
    return sorted(
        {
            name
            for base in cls.__mro__
            if base.__module__.startswith(("condvm", "sklearn"))
            for name, value in vars(base).items()
            if hasattr(value, "__get__")
            and name not in (*getattr(cls, "_fields", ()), *getattr(cls, "__slots__", ()))
            and (name == "__call__" or not (name.startswith("_") or ROUTING.fullmatch(name)))
        }
    )


def page(path: str) -> str:
    module, _, name = path.rpartition(".")
    thing = getattr(import_module(module), name)
    if inspect.isclass(thing):
        body = f".. autoclass:: {name}"
        if listed := ", ".join(ONLY.get(name) or members(thing)):
            body += f"\n   :members: {listed}\n   :undoc-members:"
    else:
        body = f".. {'autofunction' if callable(thing) else 'autodata'}:: {name}"
    title = path.removeprefix("condvm.")
    return f"{title}\n{'=' * len(title)}\n\n.. currentmodule:: {module}\n\n{body}\n"


def write_pages(app: Any, config: Any) -> None:
    folder = BOOK / "api"
    folder.mkdir(exist_ok=True)
    pages = {folder / f"{name}.rst": page(name) for name in public_names()}
    for stale in set(folder.glob("*.rst")) - set(pages):
        stale.unlink()
    for path, text in pages.items():
        if not path.exists() or path.read_text("utf-8") != text:
            path.write_text(text, "utf-8")


class Api(SphinxDirective):
    """A table of names, each with the first sentence of its docstring."""

    required_arguments, final_argument_whitespace = 1, True

    def run(self) -> list[nodes.Node]:
        names = "".join(f"   ~{name}\n" for name in names_in(*self.arguments[0].split()))
        summary = f".. autosummary::\n   :nosignatures:\n\n{names}"
        return self.parse_text_to_nodes(f"```{{eval-rst}}\n{summary}```")


@cache
def spellings() -> dict[str, str]:
    """Map `generate`, `nod.generate` and the like to the one public name that each can mean."""
    meanings = defaultdict(list)
    for name in public_names():
        parts = name.split(".")
        for start in range(len(parts)):
            meanings[".".join(parts[start:])].append(name)
    return {spelling: names[0] for spelling, names in meanings.items() if len(names) == 1}


def target_of(code: str) -> str | None:
    """Return the public name, or its member, that a piece of code mentions or calls."""
    name = code.partition("(")[0]
    owner, _, member = name.rpartition(".")
    if owner in spellings():
        return f"{spellings()[owner]}.{member}"
    return spellings().get(name)


def link_names(app: Any, doctree: nodes.document) -> None:
    subject = app.env.docname.removeprefix("book/api/")
    on_page = {
        i for signature in doctree.findall(addnodes.desc_signature) for i in signature["ids"]
    }
    for code in list(doctree.findall(nodes.literal)):
        # On a class's page, `save` means its own method.
        member = f"{subject}.{code.astext()}"
        target = member if member in on_page else target_of(code.astext())
        if target and target != subject and isinstance(code.parent, nodes.paragraph):
            link = addnodes.pending_xref(refdomain="py", reftype="obj", reftarget=target)
            code.parent.replace(code, link)
            link += code


def complete_example(app: Any, kind: str, name: str, thing: Any, options: Any, lines: list) -> None:
    """Give an example the imports that its doctest gets from the module around it."""
    code = [line for line in lines if line.startswith((">>> ", "... "))]
    imported = re.findall(r"\w+", " ".join(line for line in code if "import " in line))
    used = set(re.findall(r"(?<![\w.\"'])(np|[A-Z]\w+|\w+(?=\())", " ".join(code))) - set(imported)
    imports = [f">>> {line}" for word, line in COMMON_IMPORTS.items() if word in used]
    modules = defaultdict(list)
    for word in sorted(used & set(spellings())):
        modules[spellings()[word].rpartition(".")[0]].append(word)
    imports += [f">>> from {m} import {', '.join(words)}" for m, words in sorted(modules.items())]
    if imports:
        start = lines.index(code[0])
        lines[start:start] = imports


def tidy(app: Any, kind: str, name: str, thing: Any, options: Any, lines: list) -> None:
    """Drop scikit-learn's release notes, and keep a default's opening quote from curling back."""
    kept = (line for line in lines if ".. versionadded::" not in line)
    lines[:] = [line.replace(", default=", ", default ") for line in kept]


def unlink_inherited(app: Any, env: Any, link: nodes.Element, text: nodes.Element) -> Any:
    """The docstrings that we inherit from scikit-learn refer to its own manual."""
    return text if "docstring of sklearn." in (link.source or "") else None


def setup(app: Any) -> dict[str, bool]:
    app.add_directive("api", Api)
    app.connect("config-inited", write_pages)
    app.connect("autodoc-process-docstring", complete_example)
    app.connect("autodoc-process-docstring", tidy)
    app.connect("doctree-read", link_names)
    app.connect("missing-reference", unlink_inherited)
    return {"parallel_read_safe": True}
