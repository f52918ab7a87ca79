"""Make the PDF read like the site: with its parts and tables, and without the folded code."""

import re
from typing import Any

from bs4 import BeautifulSoup, Tag
from docutils import nodes
from sphinx import addnodes
from sphinx_exercise.nodes import solution_node

#: A table of more rows than this may break across pages.
LONG_TABLE = 10
#: The width of the page's text, and of a character of code or of a formula's source, in letters.
LINE, WIDTHS = 100, {nodes.literal: 1.3, nodes.math: 0.4}


def add_parts(app: Any, doctree: nodes.document) -> None:
    parts = list(app.env.tocs[app.config.root_doc].findall(addnodes.toctree))
    openings = {part["includefiles"][0]: f"\\part{{{part['caption']}}}" for part in parts}
    # The first part goes unnumbered, so that the chapters have the numbers that the site gives.
    for part, depth in zip(parts, [-2, 2], strict=False):
        first = part["includefiles"][0]
        openings[first] = f"\\setcounter{{secnumdepth}}{{{depth}}}{openings[first]}"
    for page in doctree.findall(addnodes.start_of_file):
        if opening := openings.get(page["docname"]):
            page.insert(0, nodes.raw("", opening, format="latex"))


def set_japanese(doctree: nodes.document) -> None:
    """The text font has no Japanese."""
    for text in list(doctree.findall(nodes.Text)):
        pieces: list[Any] = re.split(r"([\u3000-\u9fff]+)", text.astext())
        if len(pieces) > 1 and isinstance(text.parent, nodes.paragraph):
            pieces[::2] = map(nodes.Text, pieces[::2])
            pieces[1::2] = (
                nodes.raw("", f"{{\\japanese {p}}}", format="latex") for p in pieces[1::2]
            )
            text.parent.replace(text, pieces)


def drop_folded_code(doctree: nodes.document) -> None:
    for box in list(doctree.findall(nodes.container)):
        if "cell_input" in box["classes"] and "tag_hide-input" in box.parent.get("classes", ()):
            box.parent.remove(box)


def as_table(html: Tag) -> nodes.table:
    width = max(len(line.select("th, td")) for line in html.select("tr"))

    def row(line: Tag) -> nodes.row:
        texts = [cell.text.strip() for cell in line.select("th, td")]
        # An index that spans several rows is missing from all but the first.
        texts = [""] * (width - len(texts)) + texts
        return nodes.row("", *(nodes.entry("", nodes.paragraph(text=text)) for text in texts))

    head = nodes.thead("", *map(row, html.select("thead tr")))
    body = nodes.tbody("", *map(row, html.select("tbody tr")))
    columns = [nodes.colspec(colwidth=1) for _ in range(width)]
    return nodes.table("", nodes.tgroup("", *columns, head, body, cols=width))


def convert_html(doctree: nodes.document) -> None:
    """Cells show data frames and source as HTML, which LaTeX would pass over."""
    for raw in list(doctree.findall(nodes.raw)):
        if raw["format"] == "html":
            html = BeautifulSoup(raw.astext(), "html.parser")
            if html.table:
                raw.replace_self(as_table(html.table))
            elif html.pre:
                source = html.pre.text.rstrip()
                raw.replace_self(nodes.literal_block(source, source, language="python"))


def word_widths(cell: nodes.Node) -> list[float]:
    """The width of each word, with the space after it."""
    texts = [(text.split(), WIDTHS.get(type(text.parent), 1)) for text in cell.findall(nodes.Text)]
    return [scale * len(word) + 1 for words, scale in texts for word in words]


def fit_tables(doctree: nodes.document) -> None:
    """LaTeX's own widths cut off long names, and do not wrap text in a table that may break."""
    for table in doctree.findall(nodes.table):
        for cell in table.findall(nodes.entry):
            if not cell.astext():  # An empty one would take two lines.
                cell[:] = [nodes.paragraph(text="\N{NO-BREAK SPACE}")]
        rows = [[word_widths(cell) or [0] for cell in row] for row in table.findall(nodes.row)]
        columns = list(zip(*rows, strict=True))
        least = [2 + max(map(max, column)) for column in columns]
        wanted = [2 + max(map(sum, column)) for column in columns]
        if len(rows) > LONG_TABLE or sum(wanted) > LINE:
            table["classes"] = ["colwidths-given", *["longtable"] * (len(rows) > LONG_TABLE)]
            # Each column gets its longest word, and what is left goes where lines would wrap.
            spare = min(max(LINE - sum(least), 0) / (sum(wanted) - sum(least) + 1), 1)
            for spec, low, high in zip(table.findall(nodes.colspec), least, wanted, strict=True):
                spec["colwidth"] = round(low + spare * (high - low))


def unframe_solutions(doctree: nodes.document) -> None:
    """Framed code inside a frame runs over the foot of the page."""
    for box in list(doctree.findall(solution_node)):
        title, *body = box.children
        box.replace_self([nodes.rubric(text=title.astext()), *body])


def prepare(app: Any, doctree: nodes.document, docname: str) -> None:
    if app.builder.format == "latex":
        add_parts(app, doctree)
        drop_folded_code(doctree)
        convert_html(doctree)
        fit_tables(doctree)
        unframe_solutions(doctree)
        set_japanese(doctree)


def setup(app: Any) -> dict[str, bool]:
    app.connect("doctree-resolved", prepare)
    return {"parallel_read_safe": True}
