"""The scan of `#include` lines on large projects, and the inputs of a run."""

import pytest

from litcuda.base.errors import LitCudaError
from litcuda.source import includes
from litcuda.source.fingerprint import fingerprint
from litcuda.source.lesson import read_lesson
from tests.support import lesson_source


def test_a_long_chain_of_headers_is_read_once_for_all_lessons(tmp_path, monkeypatch):
    for number in range(1500):
        (tmp_path / f"{number}.h").write_text(f'#include "{number + 1}.h"\nint x{number};\n')
    read, read_source = [], includes.read_source
    monkeypatch.setattr(includes, "read_source", lambda p: read.append(p) or read_source(p))
    for name in ("a", "b"):
        (path := tmp_path / f"{name}.cu").write_text(lesson_source(top='#include "0.h"'))
        lesson, sources = read_lesson(path, name), includes.scan([path], [])
        fingerprint(lesson, lesson.runs["main"], sources)
        assert sources.files == [path, *(tmp_path / f"{number}.h" for number in range(1500))]
    assert len(read) == 1502


def test_two_inputs_with_one_file_name_are_both_named(tmp_path):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "data.txt").write_text(folder)
    (path := tmp_path / "x.cu").write_text(lesson_source(front="inputs: [a/data.txt, b/data.txt]"))
    with pytest.raises(LitCudaError, match=r"the inputs a/data\.txt and b/data\.txt"):
        read_lesson(path, "x")
