"""What the compiler, the linker and the loader say that they used."""

import functools
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path

# What nvcc, its profile, the host compiler and the linker read.
FLAG_VARIABLES = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "INCLUDES", "SYSTEM_INCLUDES"]
FOLDER_VARIABLES = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"]
TOOL_VARIABLES = [
    *FLAG_VARIABLES,
    *FOLDER_VARIABLES,
    *["NVCC_CCBIN", "LIBRARIES", "CUDAFE_FLAGS", "NVVM_FLAGS", "OCG_FLAGS", "PTXAS_FLAGS"],
    *["COMPILER_PATH", "GCC_EXEC_PREFIX", "LIBRARY_PATH", "LD_RUN_PATH"],
]
RUN_VARIABLES = re.compile(r"LD_LIBRARY_PATH$|LD_PRELOAD$|(CUDA|CUBLAS|NVIDIA)_")
INCLUDE_OPTIONS = ("-I", "-isystem", "-iquote", "-idirafter", "--include-path", "--system-include")
HAS_INCLUDE = re.compile(rb'__has_include\s*\(\s*["<]([^">\n]+)')
LOADER_LINE = re.compile(r"(?:calling init: |trying file=)(/.*)")


def tool_environment() -> dict[str, str]:
    variables = {name: os.environ[name] for name in TOOL_VARIABLES if name in os.environ}
    return variables | {"gcc": host_compiler()}


def run_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if RUN_VARIABLES.match(name)}


@functools.cache
def host_compiler() -> str:
    """The one that nvcc calls unless it is told another."""
    return os.path.realpath(shutil.which("gcc") or "gcc")


def spelled_out(command: Sequence[str], folder: Path) -> list[str]:
    """With the flags of its option files and of the environment. It runs in `folder`."""
    words = [*command, *(w for name in FLAG_VARIABLES for w in _split(os.environ.get(name, "")))]
    for name in option_values(words, ["@", "-optf", "--options-file"]):
        if (file := folder / name).is_file():
            words += [*_split(os.fsdecode(file.read_bytes())), str(file)]
    folders = (part for name in FOLDER_VARIABLES for part in os.environ.get(name, "").split(":"))
    return [*words, *(f"-I{part}" for part in folders if part)]


def _split(flags: str) -> list[str]:
    try:
        return shlex.split(flags)
    except ValueError:
        return []  # the compiler will say what is wrong with them


def option_values(words: Sequence[str], options: Sequence[str]) -> list[str]:
    """Of `-Ia`, `-I a` and `-I=a`, also where nvcc only hands them on."""
    values = []
    for word, following in zip_longest(words, words[1:], fillvalue=""):
        if word.startswith(("-Xcompiler", "--compiler-options")):
            handed_on = word.partition("=")[2] or following
            values += option_values(re.split(r"[, ]", handed_on), options)
        elif option := next((name for name in options if word.startswith(name)), None):
            values.append(word.removeprefix(option).removeprefix("=") or following)
    return values


def named_files(words: Sequence[str]) -> list[str]:
    """The files that a command names, its program among them, and the compiler behind nvcc."""
    names = [host_compiler(), *words]
    return [path for path in dict.fromkeys(map(os.path.abspath, names)) if os.path.isfile(path)]


def include_folders(words: Sequence[str], folder: Path) -> list[str]:
    values = option_values(words, INCLUDE_OPTIONS)
    return [os.path.join(folder, name) for value in values for name in value.split(",")]


def header_folders(files: Iterable[str]) -> list[str]:
    """A name in quotes is first looked for beside the file that includes it."""
    return sorted({os.path.dirname(file) for file in files})


def compiled_files(depfile: Path) -> list[str]:
    """The prerequisites of the rules that a compiler wrote for make."""
    rules = os.fsdecode(depfile.read_bytes()).replace("\\\n", " ").splitlines()
    names = (re.findall(r"(?:\\[ #]|\S)+", rule.partition(": ")[2]) for rule in rules)
    return list(dict.fromkeys(_unescaped(name) for row in names for name in row))


def linked_files(depfile: Path) -> list[str]:
    """Linkers differ on spaces in the first rule, but all give each file a rule of its own."""
    rows = os.fsdecode(depfile.read_bytes()).splitlines()[1:]
    return list(dict.fromkeys(_unescaped(row[:-1]) for row in rows if row.endswith(":")))


def _unescaped(name: str) -> str:
    return re.sub(r"\\([ #])|\$(\$)", r"\1\2", name)


def loader_log(folder: Path) -> dict[str, str]:
    """The variables that make every program of a run note its libraries in `folder`."""
    return {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(folder / "loader")}


def loaded_files(folder: Path) -> list[str]:
    """The libraries, and the places where the loader looked for them in vain."""
    logs = (os.fsdecode(log.read_bytes()) for log in folder.glob("loader.*"))
    return sorted({path for log in logs for path in LOADER_LINE.findall(log)})


class Rivals:
    """Finds the files that could take the place of a header, had they been there before."""

    def __init__(self) -> None:
        self._entries = functools.cache(_entries)
        self._asked_for = functools.cache(_asked_for)

    def of(self, files: Sequence[str], folders: Iterable[str], toolkit: str) -> list[str]:
        """Those that lie in a searched folder, under names that the paths of `files` hold."""
        installed = ("/usr/include", "/usr/lib", toolkit)
        if not (pending := {folder for folder in folders if not folder.startswith(installed)}):
            return []
        own = [file for file in files if not file.startswith(installed)]
        names = set("/".join([*files, *map(self._asked_for, own)]).split("/"))
        found: set[str] = set()
        while pending:
            folder = pending.pop()
            entries = self._entries(folder)
            for name in entries.keys() & names:
                (pending if entries[name] else found).add(f"{folder}/{name}")
        return sorted(found.difference(files))


def _entries(folder: str) -> dict[str, bool]:
    """For each name, whether it is a folder to look into. A link may lead in a circle."""
    try:
        return {entry.name: entry.is_dir(follow_symlinks=False) for entry in os.scandir(folder)}
    except OSError:
        return {}


def _asked_for(file: str) -> str:
    try:
        return os.fsdecode(b"/".join(HAS_INCLUDE.findall(Path(file).read_bytes())))
    except OSError:
        return ""
