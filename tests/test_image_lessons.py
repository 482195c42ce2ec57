"""The histogram and blur lessons on a reader's own files, compared with Pillow and NumPy."""

import re
import struct
import subprocess
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from tests.support import ROOT

Pixels = NDArray[np.uint8]
Lesson = Callable[..., subprocess.CompletedProcess[str]]


@pytest.fixture
def blur(run_lesson: Lesson) -> Lesson:
    return partial(run_lesson, "images/blur")


@pytest.fixture
def histogram(run_lesson: Lesson) -> Lesson:
    return partial(run_lesson, "images/histogram")


@pytest.fixture(params=["images/blur", "images/histogram"])
def lesson(run_lesson: Lesson, request: pytest.FixtureRequest) -> Lesson:
    return partial(run_lesson, request.param)


def noise(width: int, height: int, mode: str = "RGB") -> Image.Image:
    size = width * height * Image.getmodebands(mode)
    return Image.frombytes(mode, (width, height), np.random.default_rng(1).bytes(size))


def smooth(width: int, height: int) -> Image.Image:
    """A picture that JPEG keeps well, and that looks different from every side."""
    return noise(3, 3).resize((width, height), Image.Resampling.BICUBIC)


def as_viewed(path: Path) -> Pixels:
    """What a viewer shows: upright, on white."""
    with Image.open(path) as image:
        rgba = ImageOps.exif_transpose(image).convert("RGBA")
    white = Image.new("RGBA", rgba.size, "white")
    return np.asarray(Image.alpha_composite(white, rgba).convert("RGB"))


def output_of(lesson: Lesson, source: Path, *options: str) -> Pixels:
    target = source.with_name("result.png")
    done = lesson("--input", source, "--output", target, *options)
    assert done.returncode == 0, done.stderr
    with Image.open(target) as image:
        assert (image.format, image.mode) == ("PNG", "RGB")
        return np.asarray(image)


def as_read(blur: Lesson, source: Path) -> Pixels:
    """The pixels that the lessons see: a bell this narrow changes none of them."""
    return output_of(blur, source, "--sigma", "0.1")


def assert_close(got: Pixels, want: NDArray[np.generic], levels: float) -> None:
    assert got.shape == want.shape
    assert np.abs(got.astype(float) - want.astype(float)).max() <= levels


def assert_refused(lesson: Lesson, source: Path, reason: str) -> None:
    target = source.with_name("result.png")
    done = lesson("--input", source, "--output", target)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert source.name in line
    assert reason in line
    assert not target.exists()


SIZES = [(1, 1), (1, 41), (41, 1), (113, 33), (116, 65)]


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_blur_matches_numpy(blur: Lesson, tmp_path: Path, size: tuple[int, int]) -> None:
    source = tmp_path / "my photo.png"
    noise(*size).save(source)
    bell = np.exp(-(np.arange(-8, 9) ** 2) / (2 * 2.5**2))
    padded = np.pad(as_viewed(source), ((8, 8), (8, 8), (0, 0)), mode="edge")
    squares = np.lib.stride_tricks.sliding_window_view(padded, (17, 17), axis=(0, 1))
    want = squares @ bell @ bell / bell.sum() ** 2
    assert_close(output_of(blur, source, "--sigma", "2.5"), want, 0.501)


def test_the_blur_companion_times_the_lessons_own_kernel() -> None:
    def without_comments(code: str) -> str:
        return " ".join(re.sub("//.*", "", code).split())

    lesson = ROOT / "examples" / "images" / "blur.cu"
    (copy,) = re.findall(r'KERNEL = """(.*)"""', lesson.with_suffix(".py").read_text(), re.DOTALL)
    _typedef, *declarations = re.split(r"\n+(?=[a-z_])", copy.strip())
    assert "blur_fused" in declarations[-1]
    for declaration in declarations:
        assert without_comments(declaration) in without_comments(lesson.read_text())


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_equalising_gives_ranks(histogram: Lesson, tmp_path: Path, size: tuple[int, int]) -> None:
    source = tmp_path / "dark.png"
    noise(*size).point(lambda level: level * level // 600).save(source)
    pixels = as_viewed(source)
    ordered = np.sort(pixels, axis=None)
    rank = (ordered.searchsorted(pixels, "left") + ordered.searchsorted(pixels, "right")) // 2
    assert_close(output_of(histogram, source), 255 * rank // pixels.size, 0)


def test_histogram_names_each_colours_peak(histogram: Lesson, tmp_path: Path) -> None:
    Image.new("RGB", (37, 5), (200, 0, 255)).save(tmp_path / "flat.png")
    done = histogram("--input", tmp_path / "flat.png", "--output", tmp_path / "result.png")
    assert done.returncode == 0, done.stderr
    for colour, level in ("red", 200), ("green", 0), ("blue", 255):
        assert f"{colour:<5} is most often {level:3}, in 185 pixels" in done.stdout


def test_histogram_keeps_the_colours_apart(histogram: Lesson, tmp_path: Path) -> None:
    source = tmp_path / "noise.png"
    noise(211, 97).save(source)
    done = histogram("--input", source, "--output", tmp_path / "result.png")
    assert done.returncode == 0, done.stderr
    for colour, levels in zip(["red", "green", "blue"], as_viewed(source).T, strict=True):
        counts = np.bincount(levels.ravel())
        assert f"{colour:<5} is most often {counts.argmax():3}, in {counts.max()} " in done.stdout


PNG_KINDS = {
    "grey": noise(19, 7, "L"),
    "one bit": noise(19, 7, "L").convert("1"),
    "palette": noise(19, 7).quantize(13),
    "alpha": noise(19, 7, "RGBA"),
    "grey and alpha": noise(19, 7, "LA"),
    "palette and alpha": noise(19, 7, "RGBA").quantize(13),
}


@pytest.mark.parametrize("kind", PNG_KINDS)
def test_reads_png(blur: Lesson, tmp_path: Path, kind: str) -> None:
    source = tmp_path / "picture.png"
    PNG_KINDS[kind].save(source)
    assert_close(as_read(blur, source), as_viewed(source), 0)


def test_reads_16_bit_png(blur: Lesson, tmp_path: Path) -> None:
    levels = np.arange(0, 65000, 1000, dtype=np.uint16).reshape(5, 13)
    Image.fromarray(levels).save(tmp_path / "deep.png")
    assert_close(as_read(blur, tmp_path / "deep.png"), np.dstack([levels >> 8] * 3), 0)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_reads_jpeg(blur: Lesson, tmp_path: Path, mode: str, progressive: bool) -> None:
    source = tmp_path / "photo.jpg"
    smooth(45, 31).convert(mode).save(source, progressive=progressive)
    assert_close(as_read(blur, source), as_viewed(source), 4)  # decoders round differently


@pytest.mark.parametrize("orientation", range(1, 9))
def test_turns_a_photo_upright(blur: Lesson, tmp_path: Path, orientation: int) -> None:
    exif = Image.Exif()
    exif.endian = "<" if orientation % 2 else ">"
    exif[ExifTags.Base.Make] = "a tag before the one that matters"
    exif[ExifTags.Base.Orientation] = orientation
    source = tmp_path / "photo.jpg"
    smooth(45, 31).save(source, exif=exif)
    assert_close(as_read(blur, source), as_viewed(source), 4)


def test_missing_file(lesson: Lesson, tmp_path: Path) -> None:
    assert_refused(lesson, tmp_path / "absent.png", "No such file")


def test_folder(lesson: Lesson, tmp_path: Path) -> None:
    (tmp_path / "album").mkdir()
    assert_refused(lesson, tmp_path / "album", "Is a directory")


def test_other_format(lesson: Lesson, tmp_path: Path) -> None:
    noise(8, 8).save(tmp_path / "really_a_gif.png", format="GIF")
    assert_refused(lesson, tmp_path / "really_a_gif.png", "not a PNG or JPEG")


def test_empty_file(lesson: Lesson, tmp_path: Path) -> None:
    (tmp_path / "empty.png").touch()
    assert_refused(lesson, tmp_path / "empty.png", "not a PNG or JPEG")


@pytest.mark.parametrize("kept", [10, 700, -2])
@pytest.mark.parametrize("name", ["cut.png", "cut.jpg"])
def test_file_cut_short(lesson: Lesson, tmp_path: Path, name: str, kept: int) -> None:
    source = tmp_path / name
    noise(40, 40).save(source)
    source.write_bytes(source.read_bytes()[:kept])
    assert_refused(lesson, source, "is damaged")


def test_png_with_one_wrong_bit(lesson: Lesson, tmp_path: Path) -> None:
    source = tmp_path / "flipped.png"
    noise(40, 40).save(source)
    content = bytearray(source.read_bytes())
    content[len(content) // 2] ^= 1
    source.write_bytes(content)
    assert_refused(lesson, source, "is damaged")


def test_jpeg_without_a_picture(lesson: Lesson, tmp_path: Path) -> None:
    (tmp_path / "hollow.jpg").write_bytes(b"\xff\xd8\xff\xd9")
    assert_refused(lesson, tmp_path / "hollow.jpg", "is damaged")


@pytest.mark.parametrize("side", [8001, 100_000])
def test_oversized_png(lesson: Lesson, tmp_path: Path, side: int) -> None:
    source = tmp_path / "huge.png"
    noise(1, 1).save(source)
    content = bytearray(source.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    source.write_bytes(content)
    assert_refused(lesson, source, f"too large: {side} x {side} pixels")


def test_oversized_jpeg(lesson: Lesson, tmp_path: Path) -> None:
    source = tmp_path / "huge.jpg"
    noise(1, 1).save(source)
    content = bytearray(source.read_bytes())
    frame = content.index(b"\xff\xc0")
    content[frame + 5 : frame + 9] = struct.pack(">HH", 50_000, 60_000)
    source.write_bytes(content)
    assert_refused(lesson, source, "too large: 60000 x 50000 pixels")


def test_output_that_cannot_be_written(lesson: Lesson, tmp_path: Path) -> None:
    noise(8, 8).save(tmp_path / "small.png")
    target = tmp_path / "absent" / "result.png"
    done = lesson("--input", tmp_path / "small.png", "--output", target)
    assert done.returncode == 1
    assert done.stderr == f"cannot write {target}: No such file or directory\n"
