"""Links that nobody has to write: glossary terms, names in code, and the users of a header."""

import re
from html import escape
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.nodes import make_refnode

from litcuda.base.errors import LitCudaError
from litcuda.base.files import read_source
from litcuda.source.includes import scan
from litcuda.sphinx.directives.catalogue import Catalogue
from litcuda.sphinx.site import site_of
from litcuda.sphinx.widgets import folded, joined, listing, page_link

# A name, perhaps qualified, as Pygments marks it up.
NAME = r'<span class="n[a-z]?">\w+</span>'
HIGHLIGHTED_NAME = rf'{NAME}(?:<span class="o">::</span>{NAME})*'
# A name in prose, unless it is in a link already.
QUOTED_NAME = r'<code [^>]*><span class="pre">[\w:]+</span></code>'
LINK_OR_NAME = re.compile(rf"(?s)(?P<link><a .*?</a>)|{HIGHLIGHTED_NAME}|{QUOTED_NAME}")


def link_glossary_terms(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Links the first use of each term in a lesson's running text."""
    if docname not in site_of(app.env).pages:
        return
    for paragraph in doctree.findall(nodes.paragraph):
        _join_lines(paragraph)
    terms = [entry for entry in app.env.domains["std"].get_objects() if entry[2] == "term"]
    for term, _, _, glossary, anchor, _ in sorted(terms, key=lambda entry: -len(entry[0])):
        pattern = re.compile(r"\b" + r"\s+".join(map(re.escape, term.split())) + r"s?\b", re.I)
        for text in doctree.findall(nodes.Text):
            if _is_running_text(text) and (found := pattern.search(text)):
                link = make_refnode(app.builder, docname, glossary, anchor, nodes.Text(found[0]))
                link["classes"].append("litcuda-term")
                before, after = nodes.Text(text[: found.start()]), nodes.Text(text[found.end() :])
                text.parent.replace(text, [before, link, after])
                break


def _join_lines(paragraph: nodes.paragraph) -> None:
    """MyST makes a node of each source line, and a term may span two."""
    for index in reversed(range(1, len(paragraph))):
        before, after = paragraph.children[index - 1 : index + 1]
        if isinstance(before, nodes.Text) and isinstance(after, nodes.Text):
            paragraph[index - 1 : index + 1] = [nodes.Text(before + after)]


def _is_running_text(text: nodes.Text) -> bool:
    paragraph = text.parent
    containers = (nodes.section, nodes.list_item)
    return type(paragraph) is nodes.paragraph and isinstance(paragraph.parent, containers)


def link_api_names(app: Sphinx, docname: str, _: str, context: dict[str, Any], __: Any) -> None:
    """Links names in a lesson's code and prose to their entries in the C and C++ domains."""
    if docname not in site_of(app.env).pages:
        return
    targets = {
        name: f"{app.builder.get_relative_uri(docname, page)}#{anchor}"
        for domain in ("c", "cpp")
        for name, _, kind, page, anchor, _ in app.env.domains[domain].get_objects()
        if kind in ("class", "function", "macro")
    }

    def link(match: re.Match[str]) -> str:
        target = not match["link"] and targets.get(re.sub(r"<[^>]*>", "", match[0]))
        return (
            f'<a class="litcuda-api" href="{escape(target)}">{match[0]}</a>' if target else match[0]
        )

    context["body"] = LINK_OR_NAME.sub(link, context["body"])


class Header(Catalogue):
    """The lessons that include a header, and its text to copy."""

    required_arguments = 1

    def render(self) -> list[nodes.Node]:
        name = self.arguments[0]
        candidates = (folder / name for folder in site_of(self.env).folders)
        if not (path := next((path for path in candidates if path.is_file()), None)):
            raise LitCudaError(f"{name} is in none of the examples' include directories")
        files = scan([path], site_of(self.env).folders).files
        for file in files:
            self.env.note_dependency(str(file))
        users = [page_link(page.docname) for page in self.pages() if path in page.sources.files]
        needed = ", ".join(file.name for file in files[1:])
        label = f"{name}, to copy" + (f" (it needs {needed})" if needed else "")
        parts = folded(label, listing(read_source(path).strip(), "cuda"))
        if users:
            parts += folded(
                f"Lessons that use it: {len(users)}", nodes.paragraph("", "", *joined(users, " · "))
            )
        return parts


def setup(app: Sphinx) -> None:
    app.connect("doctree-resolved", link_glossary_terms)
    app.connect("html-page-context", link_api_names)
    app.add_directive("header-file", Header)
