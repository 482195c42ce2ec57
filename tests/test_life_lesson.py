"""The Game of Life as a reader uses it: with their own RLE file, and in a terminal."""

import os
import pty
import select
import subprocess
import termios
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest
from PIL import Image

WIDTH, HEIGHT = 32, 9
ALIVE = (255, 236, 160)
GLIDER = b"x = 3, y = 3, rule = B3/S23\nbo$2bo$3o!\n"
GLIDER_CELLS = {(15, 3), (16, 4), (14, 5), (15, 5), (16, 5)}


@dataclass
class Life:
    program: str
    environment: dict[str, str]

    def command(self, folder: Path, pattern: bytes, *options: str) -> list[str]:
        (folder / "mine.rle").write_bytes(pattern)
        size = [f"--width={WIDTH}", f"--height={HEIGHT}"]
        return [self.program, "--pattern=mine.rle", *size, *options]

    def run(self, folder: Path, command: list[str]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=folder,
            env=self.environment,
            input="",
            capture_output=True,
            text=True,
            timeout=60,
        )

    def cells(self, folder: Path, pattern: bytes, generations: int = 0) -> set[tuple[int, int]]:
        """The live cells in the last frame of the picture."""
        done = self.run(folder, self.command(folder, pattern, f"--generations={generations}"))
        assert done.returncode == 0, done.stderr
        image = Image.open(folder / "pattern.ppm")
        top = image.height - HEIGHT
        board = ((x, y) for x in range(WIDTH) for y in range(HEIGHT))
        return {(x, y) for x, y in board if image.getpixel((x, top + y)) == ALIVE}

    def refusal(self, folder: Path, command: list[str]) -> str:
        done = self.run(folder, command)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
        return done.stderr


@pytest.fixture(scope="module")
def life(lesson_program, cpu_device) -> Life:
    job = lesson_program("simulation/game_of_life")
    return Life(job.command[0], cpu_device if job.where == "cpu" else dict(os.environ))


@pytest.mark.parametrize(
    "pattern",
    [
        GLIDER,
        b"#N Glider\r\n#C 3o! is no cell\r\n\r\n" + GLIDER.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + GLIDER,
        b"x=3,y=3\nbo$2\nbo\n$3\no\n!",
        b"x = 3, y = 3, rule = 23/3\nbob$ 2bo$ 3o$! Found in 1969.\nMore words.",
        b"X = 3, Y = 3, RULE = b3/s23\n1b1o1$bbo$ooo!",
    ],
)
def test_spellings_of_a_glider(life: Life, tmp_path: Path, pattern: bytes) -> None:
    assert life.cells(tmp_path, pattern) == GLIDER_CELLS


def test_long_counts_blank_rows_and_no_cells(life: Life, tmp_path: Path) -> None:
    assert life.cells(tmp_path, b"x=32,y=9\no8$3\n1bo!") == {(0, 0), (31, 8)}
    assert life.cells(tmp_path, b"x=0,y=0\n!") == set()


def test_a_glider_goes_round_the_torus(life: Life, tmp_path: Path) -> None:
    moved = {((x + 50) % WIDTH, (y + 50) % HEIGHT) for x, y in GLIDER_CELLS}
    assert life.cells(tmp_path, GLIDER, 200) == moved


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (b"", "mine.rle: cannot read a pattern"),
        (b"bo$2bo$3o!", "mine.rle:1: expected a header"),
        (b"\x89PNG\r\n\x1a\n\0\0", "mine.rle:1: expected a header"),
        (b"x=-3,y=3\no!", "expected a header"),
        (b"x=3,y=99999999999\no!", "expected a header"),
        (b"#C HighLife\nx=3,y=3,rule=B36/S23\no!", "mine.rle:2: this pattern is for another rule"),
        (b"x=33,y=3\no!", "is 33 x 3, which is larger than the board"),
        (b"x=3,y=3\nbo$2bo$3", "ends without '!'"),
        (b"x=3,y=3\nbo$\n2bz!", "mine.rle:3: expected a count"),
        (b"x=3,y=3\n4o!", "outside the size in the header"),
        (b"x=3,y=3\n3$o!", "outside the size in the header"),
        (b"x=3,y=3\n99999999999999999999o!", "too large"),
        (b"x=3,y=3\no3!", "repeats nothing"),
        (b"x=3,y=3\n0o!", "repeats nothing"),
    ],
)
def test_a_damaged_file_gets_one_line(
    life: Life, tmp_path: Path, pattern: bytes, message: str
) -> None:
    assert message in life.refusal(tmp_path, life.command(tmp_path, pattern))


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--pattern=absent.rle", "absent.rle: cannot read"),
        ("--pattern=.", ".: cannot read"),
        ("--width=100", "multiple of 32"),
        ("--show", "needs a terminal"),
    ],
)
def test_a_bad_option_gets_one_line(life: Life, tmp_path: Path, option: str, message: str) -> None:
    assert message in life.refusal(tmp_path, [life.program, option])


def screens(terminal: int) -> Iterator[str]:
    pending = b""
    while select.select([terminal], [], [], 30)[0]:
        *whole, pending = (pending + os.read(terminal, 1 << 16)).split(b"\x1b[J")
        yield from (screen.decode() for screen in whole)


def generation(screen: str) -> int:
    return int(screen.split("generation ")[1].partition(",")[0])


@pytest.mark.parametrize("quit_key", [b"q", b"\x03"])
def test_pause_step_and_quit_in_a_terminal(life: Life, tmp_path: Path, quit_key: bytes) -> None:
    ours, theirs = pty.openpty()
    settings = termios.tcgetattr(theirs)
    command = life.command(tmp_path, b"x=3,y=1\n3o!", "--show")
    process = subprocess.Popen(
        command, cwd=tmp_path, env=life.environment, stdin=theirs, stdout=theirs
    )
    try:
        shown = screens(ours)
        assert "▀▀▀" in next(shown)
        assert generation(next(shown)) == 1
        os.write(ours, b" ")
        paused = next(screen for screen in shown if "play" in screen)
        assert not select.select([ours], [], [], 0.3)[0]
        os.write(ours, b"n")
        stepped = next(shown)
        assert generation(stepped) == generation(paused) + 1
        assert ("▀▀▀" in stepped) != ("▀▀▀" in paused)
        os.write(ours, quit_key)
        assert process.wait(30) == 0
        assert termios.tcgetattr(theirs) == settings
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)
