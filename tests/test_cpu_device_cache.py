"""A damaged build of the CPU device is made again. A tiny project takes its place here."""

import ctypes
import shutil

import pytest

from litcuda.machine import cpu_device

PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(small LANGUAGES CXX)
file(CONFIGURE OUTPUT made.cpp CONTENT [[extern "C" int answer() { return 42; }]])
add_library(cudart SHARED made.cpp)
set_target_properties(cudart PROPERTIES SOVERSION 13 LIBRARY_OUTPUT_DIRECTORY lib)
"""


@pytest.mark.parametrize(
    "patterns",
    ["lib/*.13", "**/*.o lib/*.13", "made.cpp build.ninja CMakeCache.txt", "**/*", ".* lib/*.13"],
)
def test_damage_is_mended(patterns, toolkit, tmp_path, monkeypatch):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    monkeypatch.setattr(cpu_device, "SOURCES", tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("LITCUDA_CPU_DEVICE", raising=False)
    folder = cpu_device.build(toolkit).parent
    damaged = [path for one in patterns.split() for path in folder.glob(one) if path.is_file()]
    assert damaged
    for path in damaged:
        path.write_text("garbage")
    library = shutil.copy(cpu_device.build(toolkit) / "libcudart.so.13", tmp_path)
    assert ctypes.CDLL(library).answer() == 42
