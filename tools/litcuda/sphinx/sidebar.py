"""Makes the sidebar once, and fits it to each page.

Sphinx resolves the whole tree of pages for every page, and Furo then parses the result, so their
time grows with the square of the site. The markup here is the same as theirs.
"""

import functools
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from sphinx.application import Sphinx
from sphinx.builders.html import StandaloneHTMLBuilder

LINK = '<a class="reference internal" href="'
ROOT = "\0"  # stands for the way from a page to the site's top folder
TAG = re.compile(rf'<(?P<open>ul|li)\b[^>]*>|</(?:ul|li)>\n?|{LINK}{ROOT}(?P<uri>[^"]*)"|<input ')
CLASSES = re.compile(r'(?: class="([^"]*)")?>')


@dataclass(eq=False)
class Branch:
    """A `ul` or an `li`, by its offsets in the markup."""

    tag: re.Match[str]
    end: int = 0
    checkbox: int = 0
    lists: list["Branch"] = field(default_factory=list)


class Tree:
    """A sidebar with every branch open, as a page that is not in it sees it from the top folder."""

    def __init__(self, markup: str) -> None:
        self.markup = markup.replace(LINK, LINK + ROOT)
        self.items: list[Branch] = []
        self.links: dict[str, list[tuple[re.Match[str], list[Branch]]]] = defaultdict(list)
        """For each page: the links to it and to its sections, with the branches around them."""
        around: list[Branch] = []
        for tag in TAG.finditer(self.markup):
            if tag["open"]:
                branch = Branch(tag)
                if tag["open"] == "li":
                    self.items.append(branch)
                elif around:
                    around[-1].lists.append(branch)
                around.append(branch)
            elif tag["uri"] is not None:
                self.links[tag["uri"].partition("#")[0]].append((tag, list(around)))
            elif tag[0] == "<input ":
                around[-1].checkbox = self.markup.index('class="toctree-checkbox"', tag.end())
            else:
                around.pop().end = tag.end()

    def seen_from(self, uri: str, collapse: bool = False, furo: bool = False) -> str | None:
        """None unless the page is listed exactly once."""
        own = [(link, around) for link, around in self.links.get(uri, []) if link["uri"] == uri]
        if len(own) != 1:
            return None
        [(link, around)] = own
        edits = [(*link.span(), '<a class="current reference internal" href="#"')]
        for branch in around:
            is_page = furo and branch is around[-1]
            edits.append((*branch.tag.span(), _marked(branch.tag[0], is_page)))
            if branch.checkbox:
                edits.append((branch.checkbox, branch.checkbox, 'checked="" '))
        if collapse:
            kept = {branch for _, around in self.links[uri] for branch in around}
            shut = (item for item in self.items if item not in kept)
            edits += [(inner.tag.start(), inner.end, "") for item in shut for inner in item.lists]
        pieces, done = [], 0
        for start, end, text in sorted(edits):
            if start >= done:  # else it is inside a list that is gone
                pieces += [self.markup[done:start], text]
                done = end
        return _relative("".join([*pieces, self.markup[done:]]), uri)


def _marked(tag: str, is_page: bool) -> str:
    def add(found: re.Match[str]) -> str:
        classes = (found[1] or "").split()
        classes.insert(len(classes) - ("has-children" in classes), "current")
        return f' class="{" ".join(classes + ["current-page"] * is_page)}">'

    return CLASSES.sub(add, tag, count=1)


def _relative(markup: str, uri: str) -> str:
    markup = markup.replace(f"{ROOT}{uri}#", "#")
    folders = uri.split("/")[:-1]
    for up in range(len(folders) + 1):
        shared = "".join(f"{folder}/" for folder in folders[: len(folders) - up])
        markup = markup.replace(ROOT + shared, "../" * up)
    return markup


class Sidebar:
    def __init__(self, builder: StandaloneHTMLBuilder) -> None:
        self.builder = builder
        self.whole = functools.cache(self._whole)
        self.tree = functools.cache(Tree)

    def _whole(self, **options: Any) -> str:
        return self.builder._get_local_toctree("", **{**options, "collapse": False})

    def toctree(self, page: str, collapse: bool = True, **options: Any) -> str:
        """Stands in for the function of that name which Sphinx gives to templates."""
        uri = self.builder.get_target_uri(page)
        fitted = self.tree(self.whole(**options)).seen_from(uri, collapse)
        return fitted or self.builder._get_local_toctree(page, collapse, **options)

    def before_theme(self, app: Sphinx, page: str, _: str, context: Any, __: object) -> None:
        # Furo keeps what it made of each markup, so it works once if every page gives it the same.
        is_furo = "furo" in app.extensions
        context["toctree"] = self.whole if is_furo else functools.partial(self.toctree, page)

    def after_theme(self, app: Sphinx, page: str, _: str, context: Any, __: object) -> None:
        context["toctree"] = functools.partial(self.toctree, page)
        if markup := context.get("furo_navigation_tree"):
            from furo import _compute_navigation_tree  # type: ignore[import-untyped]

            uri = self.builder.get_target_uri(page)
            fitted = self.tree(markup).seen_from(uri, furo=True)
            context["furo_navigation_tree"] = fitted or _compute_navigation_tree(context)


def connect(app: Sphinx) -> None:
    if type(app.builder) is StandaloneHTMLBuilder:  # others have addresses of other forms
        sidebar = Sidebar(app.builder)
        app.connect("html-page-context", sidebar.before_theme, priority=499)
        app.connect("html-page-context", sidebar.after_theme, priority=501)


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", connect)
