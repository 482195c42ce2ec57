"""`player` and `interactive-chart`, in Chromium, on a site that is opened from disk."""

import os
import random
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import matplotlib
import pytest
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import Browser, Locator, Page, expect

from litcuda.build.manifest import Manifest
from litcuda.results.stored_result import Result, save_result
from litcuda.run.job import Job
from litcuda.source.lesson import read_lesson

WIDTH, HEIGHT, FRAMES = 12, 7, 5
SIZE = WIDTH * HEIGHT * 3
COLOUR = random.Random(1).randbytes(SIZE * FRAMES)
GREY = bytes(grey for grey in COLOUR[::3] for _ in range(3))
LINES = {"red": [5, 900, 20], "green": [30, 10, 70], "</script>": [1, 2, 3]}
PAGE = """
```{player} colour
:alt: Coloured noise
:fps: 20
:still: 2
:width: 240px
```
```{player} grey
:alt: Grey noise
:palettes: inferno; bone
:labels: one; two; three; four; five
```
<div style="height: 300vh"></div>

```{interactive-chart} levels
:x: level
:y: pixels
```
"""
Visit = Callable[..., Page]


def build(root: Path, prose: str, conf: str = "", **more: Image.Image) -> str:
    """Builds the site of one lesson from a record, with no compiler. Returns Sphinx's warnings."""
    source = root / "examples/film.cu"
    files = {
        source: f"/* %%\n# Film\n{prose}\n*/\n",
        root / "docs/index.md": "# Home\n```{lessons}\n```\n",
        root / "docs/conf.py": f'extensions = ["litcuda.sphinx"]\nhtml_theme = "furo"\n{conf}',
    }
    for path, text in files.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    result = Result("same", "gpu", "A card", "90", "580", "13.0", "2025-01-01")
    for name, data in {"colour": COLOUR, "grey": GREY}.items():
        more[name] = Image.frombytes("RGB", (WIDTH, HEIGHT * FRAMES), data)
    for name, image in more.items():
        image.save(root / f"{name}.ppm")
        result.pictures[name] = {"file": f"{name}.ppm", "frames": FRAMES}
    result.charts["bars"] = [{"kind": "bar", "label": "only", "value": 1}]
    result.charts["levels"] = [
        {"kind": "point", "label": label, "x": x, "y": y}
        for label, ys in LINES.items()
        for x, y in enumerate(ys)
    ]
    job = Job(
        lesson="film",
        run=read_lesson(source, "film").runs["main"],
        source=str(source),
        root=str(root),
        folder=str(root / "job"),
        fingerprint="same",
        where="record",
        obstacle="a real GPU",
        command=[],
        launcher=[],
        gpu=None,
        toolkit="",
        cpu_device="",
        require_checks=False,
    )
    job.save()
    save_result(result, job.record(root / "records"), root)
    contents = {"lessons": ["film"], "programs": {str(job.stamp): ""}}
    Manifest(str(source.parent), str(root / "records"), [], [], **contents).save(root)
    command = [sys.executable, "-m", "sphinx", "-q", "docs", "site"]
    environment = {**os.environ, "LITCUDA_WORK": str(root)}
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def film_site(tmp_path_factory: pytest.TempPathFactory) -> Path:
    root = tmp_path_factory.mktemp("players")
    assert build(root, PAGE) == ""
    return root / "site"


@pytest.fixture
def visit(browser: Browser, film_site: Path) -> Iterator[Visit]:
    pages: list[Page] = []
    errors: list[object] = []

    def open_page(site: Path = film_site, **options: Any) -> Page:
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((site / "examples/film.html").as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not errors


def player(page: Page, index: int = 0) -> Locator:
    return page.locator(".litcuda-player").nth(index)


def pixels(root: Locator) -> bytes:
    read = "c => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]"
    return bytes(part for i, part in enumerate(root.locator("canvas").evaluate(read)) if i % 4 < 3)


def frame(data: bytes, index: int) -> bytes:
    return data[index * SIZE : (index + 1) * SIZE]


def recoloured(greys: bytes, palette: str) -> bytes:
    colours = matplotlib.colormaps[palette](list(greys[::3]), bytes=True)
    return bytes(colours[:, :3].tobytes())


def loaded(page: Page) -> int:
    return page.locator('script[src*="_downloads"]').count()


def chart_in_view(page: Page) -> Locator:
    chart = page.locator(".litcuda-interactive-chart")
    chart.scroll_into_view_if_needed()
    expect(chart.get_by_role("checkbox")).to_have_count(len(LINES))
    chart.scroll_into_view_if_needed()
    return chart


def ask(chart: Locator, expression: str) -> Any:
    return chart.locator("canvas").evaluate(f"c => Chart.getChart(c).{expression}")


def test_nothing_loads_until_it_is_needed(visit: Visit, film_site: Path) -> None:
    page = visit()
    page.wait_for_timeout(200)
    assert loaded(page) == 0
    player(page).get_by_role("button").click()
    expect(player(page).locator("canvas")).to_be_visible()
    assert loaded(page) == 1
    assert "player.js" not in (film_site / "index.html").read_text()


def test_the_keyboard_reaches_every_frame_of_the_run(visit: Visit) -> None:
    root = player(visit())
    before = root.locator("img").bounding_box()
    slider = root.get_by_role("slider", name="Frame")
    expect(slider).to_have_value("1")
    for index in range(FRAMES):
        slider.press("ArrowRight" if index else "Home")
        assert pixels(root) == frame(COLOUR, index)
    assert root.locator("canvas").bounding_box() == before


def test_frames_advance_and_loop_until_paused(visit: Visit) -> None:
    root = player(page := visit())
    slider = root.get_by_role("slider")
    root.get_by_role("button", name="Play").press("Space")
    for index in (FRAMES - 1, 0, 2):
        page.wait_for_function(f"s => s.value == {index}", arg=slider.element_handle())
    root.get_by_role("button", name="Pause").press("Enter")
    stopped = int(slider.input_value())
    page.wait_for_timeout(200)
    assert pixels(root) == frame(COLOUR, stopped)


def test_reduced_motion_plays_once(visit: Visit) -> None:
    root = player(visit(reduced_motion="reduce"))
    root.get_by_role("button").click()
    expect(root.get_by_role("button")).to_have_text("Play")
    assert pixels(root) == frame(COLOUR, FRAMES - 1)


def test_a_player_out_of_view_pauses(visit: Visit) -> None:
    root = player(page := visit())
    root.get_by_role("button").click()
    chart_in_view(page)
    expect(root.get_by_role("button")).to_have_text("Play")


def test_palettes_and_labels(visit: Visit) -> None:
    root = player(visit(), 1)
    root.get_by_role("slider").press("End")
    expect(root).to_contain_text("five")
    assert pixels(root) == recoloured(frame(GREY, FRAMES - 1), "inferno")
    root.get_by_role("combobox", name="Palette").select_option("bone")
    assert pixels(root) == recoloured(frame(GREY, FRAMES - 1), "bone")


def test_without_javascript_there_are_stills(visit: Visit, film_site: Path) -> None:
    page = visit(java_script_enabled=False)
    for index, want in enumerate([frame(COLOUR, 1), recoloured(frame(GREY, 0), "inferno")]):
        expect(still := player(page, index).locator("img")).to_be_visible()
        image = Image.open(film_site / "examples" / str(still.get_attribute("src")))
        assert image.convert("RGB").tobytes() == want
    expect(page.locator(".litcuda-interactive-chart svg")).to_be_visible()
    expect(page.locator(".litcuda-controls")).to_have_count(0)


def test_a_failed_load_keeps_the_stills_and_can_be_retried(
    visit: Visit, film_site: Path, tmp_path: Path
) -> None:
    shutil.copytree(film_site, tmp_path / "site", ignore=shutil.ignore_patterns("_downloads"))
    root = player(page := visit(tmp_path / "site"))
    page.locator(".litcuda-interactive-chart").scroll_into_view_if_needed()
    expect(page.locator('script[src$="chart.min.js"]')).to_be_attached()
    root.get_by_role("button").click()
    expect(root.get_by_role("status")).to_contain_text("could not be loaded")
    expect(root.locator("img")).to_be_visible()
    expect(page.locator(".litcuda-interactive-chart svg")).to_be_visible()
    shutil.copytree(film_site / "_downloads", tmp_path / "site/_downloads")
    root.get_by_role("slider").press("End")
    assert pixels(root) == frame(COLOUR, FRAMES - 1)


def test_the_chart_holds_the_run_and_toggles_its_lines(visit: Visit) -> None:
    chart = chart_in_view(visit())
    assert dict(ask(chart, "data.datasets.map(d => [d.label, d.data.map(p => p.y)])")) == LINES
    assert ask(chart, "scales.y.max") >= 900
    chart.get_by_role("checkbox", name="red").press("Space")
    assert ask(chart, "scales.y.max") < 900
    for _ in range(2):
        chart.locator("canvas").press("ArrowRight")
    expect(chart.get_by_role("status")).to_have_text("level 1: green 10, </script> 2")


def test_hovering_shows_values(visit: Visit) -> None:
    chart = chart_in_view(page := visit())
    chart.locator("canvas").hover()
    page.wait_for_function("Object.values(Chart.instances)[0].tooltip.opacity > 0")
    assert ask(chart, "tooltip.dataPoints.map(p => p.raw.y)") == [ys[1] for ys in LINES.values()]


def test_the_chart_follows_the_theme(visit: Visit) -> None:
    chart = chart_in_view(page := visit())
    light = ask(chart, "options.scales.x.ticks.color")
    page.evaluate("document.body.dataset.theme = 'dark'")
    assert ask(chart, "options.scales.x.ticks.color") != light


def test_controls_are_accessible_and_fit_a_phone(visit: Visit) -> None:
    chart_in_view(page := visit(viewport={"width": 340, "height": 640}))
    player(page).get_by_role("slider").press("End")
    expect(player(page).locator("canvas")).to_be_visible()
    report = Axe().run(page, context=".litcuda-figure")
    assert report.violations_count == 0, report.generate_report()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_mistakes_are_reported(tmp_path: Path) -> None:
    mistakes = {
        "{player} colour\n:alt: a\n:labels: a; b": "2 :labels: for 5 frames",
        "{player} colour\n:alt: a\n:palettes: bone": "needs a grey picture",
        "{player} grey\n:alt: a\n:palettes: tartan": "`tartan` is not one of",
        "{player} grey\n:alt: a\n:fps: 0": "from 0.1 to 60",
        "{player} grey": ":alt: is required",
        "{player} large\n:alt: a": "the limit is 1,500,000",
        "{interactive-chart} bars": "not a line chart",
    }
    large = Image.frombytes("RGB", (800, 500), random.Random(2).randbytes(800 * 500 * 3))
    warnings = build(tmp_path, "".join(f"```{text}\n```\n" for text in mistakes), large=large)
    assert [message for message in mistakes.values() if message not in warnings] == []


def test_the_chart_is_static_without_the_library(tmp_path: Path) -> None:
    assert build(tmp_path, PAGE, 'litcuda_chart_library = "absent.js"') == ""
    text = (tmp_path / "site/examples/film.html").read_text()
    assert 'class="litcuda-chart"' in text
    assert "interactive-chart" not in text
