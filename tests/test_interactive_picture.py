"""The `interactive-picture` directive, with a project's own script and style."""

from playwright.sync_api import expect

from tests.test_players import build

CONF = 'html_static_path = ["../own"]'
FILES = {
    "first.js": "const word = 'alive';",
    "a b/second.js": "document.querySelector('[data-picture=colour] img').alt += ` ${word}`;",
    "look.css": "[data-picture=colour] .litcuda-stage { opacity: 0.5; }",
}


def build_with(root, *file_lists):
    (root / "own/a b").mkdir(parents=True)
    for name, text in FILES.items():
        (root / "own" / name).write_text(text)
    directive = "```{{interactive-picture}} colour\n:alt: Noise\n{}\n```\n"
    options = [f":files: {files}" if files else "" for files in file_lists]
    return build(root, "".join(map(directive.format, options)), CONF)


def test_the_files_load_in_order_and_on_that_page_alone(browser, tmp_path):
    assert build_with(tmp_path, "; ".join(FILES)) == ""
    with browser.new_page() as page:
        page.goto((tmp_path / "site/examples/film.html").as_uri())
        expect(page.get_by_alt_text("Noise alive")).to_be_visible()
        expect(page.locator(".litcuda-stage")).to_have_css("opacity", "0.5")
    home = (tmp_path / "site/index.html").read_text()
    assert [name for name in ("first.js", "second.js", "look.css") if name in home] == []


def test_mistakes_are_reported(tmp_path):
    mistakes = {
        "": ":files: is required",
        "first.js; absent.js": "`absent.js` in :files: is in no folder",
        "../own/first.js": "`../own/first.js` in :files: is in no folder",
        "first.js, look": "`first.js, look` in :files: is neither",
    }
    warnings = build_with(tmp_path, *mistakes)
    assert [message for message in mistakes.values() if message not in warnings] == []
