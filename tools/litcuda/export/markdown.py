"""Keeps C++ in Markdown as it was typed, where Markdown would take it for markup and drop it.

`atomic<int>` looks like a tag, `vector<std::byte>` like a link and `__global__` like bold text.
"""

import re
from collections import Counter

from markdown_it import MarkdownIt
from markdown_it.common.html_re import open_tag
from markdown_it.rules_block import StateBlock, html_block
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.dollarmath import dollarmath_plugin

CUDA_KEYWORD = (
    r"__(global|device|host|shared|constant|managed|restrict|forceinline|noinline"
    r"|launch_bounds|grid_constant|cluster_dims|align)__"
)
NEVER_MARKUP = re.compile(rf"{CUDA_KEYWORD}|__(CUDA\w*|FILE|LINE|func)__|<(?=\w+::)")
OPENING_TAG = re.compile(open_tag)
TAG_NAME = re.compile(r"<(/?)([A-Za-z][A-Za-z0-9-]*)(?=[\s/>]|$)")
# HTML that needs no closing tag. `<input>` or `<source>` alone is a placeholder, not an element.
COMPLETE_ALONE = re.compile(
    r"""<(?:(?:[bh]r|[BH]R|wbr|p|li|d[dt]|t[dhr]|thead|tbody|tfoot)[\s>]
          | (?i:area|col|embed|img|input|link|meta|source|track)\s[^>]*=
          | [^>]*(?:=\s*["']|/>))""",
    re.VERBOSE,
)


def _is_closed(name: str, rest: str) -> bool:
    depth = 1
    for slash, other in TAG_NAME.findall(rest):
        if other == name and not (depth := depth + (-1 if slash else 1)):
            return True
    return False


def _closed_in_a_later_paragraph(source: str) -> set[str]:
    names = set()
    for paragraph in source.split("\n\n"):
        tags = Counter(TAG_NAME.findall(paragraph))
        names |= {name for (_, name) in tags if tags["/", name] > tags["", name]}
    return names


def keep_cpp(parser: MarkdownIt, source: str) -> list[range]:
    """Makes `parser` take a tag for HTML only if it is closed, or is whole without that.

    The list that it returns collects the places kept as text, each counted within its paragraph.
    """
    closed_later = _closed_in_a_later_paragraph(source)
    kept: list[range] = []

    def only_looks_like_html(text: str, at: int) -> bool:
        tag = TAG_NAME.match(text, at)
        if not tag or tag[1] or tag[2] in closed_later or COMPLETE_ALONE.match(text, at):
            return False
        return not _is_closed(tag[2], text[tag.end() :])

    def inline(state: StateInline, silent: bool) -> bool:
        text, at = state.src, state.pos
        if found := NEVER_MARKUP.match(text, at, state.posMax):
            state.pos = found.end()
        elif OPENING_TAG.match(text, at) and only_looks_like_html(text, at):
            state.pos += 1
        else:
            return False
        if not silent:
            state.pending += text[at : state.pos]
            kept.append(range(at, state.pos))
        return True

    def block(state: StateBlock, first: int, end: int, silent: bool) -> bool:
        at = state.bMarks[first] + state.tShift[first]
        return not only_looks_like_html(state.src, at) and html_block(state, first, end, silent)

    parser.inline.ruler.before("emphasis", "cpp", inline)
    parser.block.ruler.at("html_block", block, {"alt": ["paragraph", "reference", "blockquote"]})
    return kept


def with_cpp_escaped(text: str) -> str:
    """A title or a summary, for a Markdown parser that is not ours."""
    parser = MarkdownIt().use(dollarmath_plugin).disable("image")  # whose label is parsed apart
    kept = keep_cpp(parser, text)
    parser.parseInline(text)
    places = {at for span in kept for at in span}
    escapes = {"<": "&lt;", "_": r"\_"}
    return "".join(escapes.get(c, c) if at in places else c for at, c in enumerate(text))
