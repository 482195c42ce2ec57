"""Other projects use the tool and the snippets. docs/adopting.md describes these steps."""

import json
import os
import subprocess
import sys

import pytest

from litcuda.toolkit import find_program
from tests.support import ROOT, ran

LIBRARIES = """
cmake_minimum_required(VERSION 3.25)
project(mylib LANGUAGES CXX CUDA)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CUDA_ARCHITECTURES 90-real)
add_library(inner STATIC src/kernel.cu src/factor.cu)
set_target_properties(inner PROPERTIES CUDA_SEPARABLE_COMPILATION ON POSITION_INDEPENDENT_CODE ON)
target_compile_definitions(inner PRIVATE OFFSET=1)
add_library(mylib SHARED src/api.cpp)
target_link_libraries(mylib PRIVATE inner)
target_include_directories(mylib PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

find_package(LitCuda QUIET)
if(LitCuda_FOUND)
  litcuda_add_examples(examples LINK_LIBRARIES mylib)
  litcuda_add_docs(SOURCE docs)
endif()
"""
KERNEL = """
__device__ int factor();
__managed__ int result;
__global__ void kernel(int x) { result = x * factor() + OFFSET; }
int launch(int x) { kernel<<<1, 1>>>(x); cudaDeviceSynchronize(); return result; }
"""
CONSUMER = """
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX CUDA)
{find}
add_library(use OBJECT use.cu)
target_link_libraries(use PRIVATE LiterateCuda::snippets)
"""


def check(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


def test_examples_link_variants_of_a_projects_own_libraries(project):
    project.write("CMakeLists.txt", LIBRARIES)
    project.write("src/kernel.cu", KERNEL)
    project.write("src/factor.cu", "__device__ int factor() { return 2; }\n")
    project.write("src/api.cpp", "int launch(int);\nint scale(int x) { return launch(x); }\n")
    project.write("include/mylib.h", "int scale(int x);\n")
    project.lesson("scale", 'printf("got %d", scale(10));', top="#include <mylib.h>")
    (project.folder / "docs/index.md").unlink()
    project.write("docs/index.rst", "Mylib\n=====\n\n.. toctree::\n\n   examples/scale\n")
    project.write("docs/conf.py", 'extensions = ["litcuda.sphinx"]\n')
    project.build()
    assert "got 21" in project.page("scale").text

    project.edit("src/factor.cu", "2", "3")
    assert ran(project.build()) == ["scale"]
    assert "got 31" in project.page("scale").text
    commands = json.loads((project.folder / "build/cmake/compile_commands.json").read_text())
    own = [entry["command"] for entry in commands if "/inner.dir/" in entry["command"]]
    assert len(own) == 2
    assert all("sm_90" in command and "no-compress" not in command for command in own)


@pytest.mark.parametrize("route", ["find_package", "FetchContent"])
def test_the_snippets_are_a_cmake_package(route, toolkit, tmp_path):
    cmake, prefix = find_program("cmake"), tmp_path / "prefix"
    options = ["-GNinja", f"-DCMAKE_CUDA_COMPILER={toolkit.nvcc}", f"-DCMAKE_PREFIX_PATH={prefix}"]
    if route == "find_package":
        check(cmake, "--install", ROOT / "build" / "cmake", "--prefix", prefix)
        find = "find_package(LiterateCuda REQUIRED)"
    else:
        declare = f'FetchContent_Declare(lc SOURCE_DIR "{ROOT}")'
        find = f"include(FetchContent)\n{declare}\nFetchContent_MakeAvailable(lc)"
    (tmp_path / "CMakeLists.txt").write_text(CONSUMER.format(find=find))
    (tmp_path / "use.cu").write_text('#include "device_buffer.cuh"\nlc::DeviceBuffer<int> b(1);\n')
    check(cmake, *options, "-S", tmp_path, "-B", tmp_path / "build")
    check(cmake, "--build", tmp_path / "build")
    assert list((tmp_path / "build").rglob("use.cu.o"))


@pytest.mark.sweep
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_tool_builds_a_new_project(route, tmp_path):
    check(sys.executable, "-m", "venv", tmp_path / "venv")
    pip, tool = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/litcuda"
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    environment.pop("LITCUDA_CPU_DEVICE", None)
    if route == "wheel":
        check(pip, "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        check(pip, "install", "--quiet", f"{next(tmp_path.glob('*.whl'))}[toolkit]")
        # With every other toolkit hidden, NVIDIA's wheels must do.
        folders = os.environ["PATH"].split(":")
        path = ":".join(folder for folder in folders if not os.path.exists(f"{folder}/nvcc"))
        environment = {"PATH": path, "XDG_CACHE_HOME": environment["XDG_CACHE_HOME"]}
    else:
        check(pip, "install", "--quiet", f"git+{ROOT.as_uri()}")
    check(tool, "init", tmp_path / "demo", env=environment)
    check(tool, "build", tmp_path / "demo", "--device", "cpu", env=environment)
    page = tmp_path / "demo/build/site/examples/basics/squares.html"
    assert "999 squared is 998001" in page.read_text()
