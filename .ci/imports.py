"""Fails if files of one crate import each other in a circle, or its top folders do. Cargo sees to the crates."""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Name = tuple[str, ...]

NOT_CODE = re.compile(r'//.*|r(#+)"[\s\S]*?"\1|"(?:\\[\s\S]|[^"\\])*"|\'(?:\\.|[^\'\\])\'')
USE = re.compile(r"\b(pub(?:\([^)]*\))? )?use ([^;]+);")
PATH = re.compile(r"(?<![\w:.])\w+(?:::\w+)+")


def leaves(tree: str) -> Iterator[Name]:
    """`a::{b, c::d as e}` as `a::b` and `a::c::d`."""
    stack: list[list[str]] = [[]]
    path: list[str] = []
    for token in re.findall(r"\w+|[{},]", re.sub(r"\s+as\s+\w+", "", tree) + ","):
        if token == "{":
            stack.append(stack[-1] + path)
        elif token in ",}":
            if path:
                yield tuple(part for index, part in enumerate(stack[-1] + path) if part != "self" or index == 0)
            if token == "}":
                stack.pop()
        else:
            path.append(token)
            continue
        path = []


class Crate:
    def __init__(self, source: Path) -> None:
        self.files: dict[Name, Path] = {}
        for file in source.rglob("*.rs"):
            parts = file.relative_to(source).with_suffix("").parts
            if "tests" not in parts:
                self.files[parts[:-1] if parts[-1] in ("lib", "main", "mod") else parts] = file
        self.exports: dict[Name, Name] = {}
        self.imports: dict[Name, list[Name]] = {}
        for module, file in self.files.items():
            self.read(module, NOT_CODE.sub("", file.read_text()).split("#[cfg(test)]\nmod tests {")[0])

    def read(self, module: Name, code: str) -> None:
        paths = [tuple(path.split("::")) for path in PATH.findall(USE.sub("", code))]
        for is_public, tree in USE.findall(code):
            for leaf in leaves(tree):
                if (target := self.absolute(module, leaf)) is not None:
                    self.exports[(*module, leaf[-1])] = target
                if not is_public:
                    paths.append(leaf)
        self.imports[module] = [target for path in paths if (target := self.absolute(module, path)) is not None]

    def absolute(self, module: Name, path: Name) -> Name | None:
        """`None` for a path into another crate."""
        if path[0] == "crate":
            return path[1:]
        if path[0] == "super":
            return self.absolute(module[:-1], path[1:] if path[1:2] == ("super",) else ("self", *path[1:]))
        if path[0] == "self":
            return module + path[1:]
        return module + path if (*module, path[0]) in self.files else None

    def home(self, path: Name) -> Name:
        """The module that defines it."""
        module = next(path[:end] for end in range(len(path), -1, -1) if path[:end] in self.files)
        target = self.exports.get(path[: len(module) + 1])
        return module if target is None or path == module else self.home(target + path[len(module) + 1 :])

    def circles(self) -> Iterator[str]:
        for depth in (None, 1):
            graph: dict[Name, set[Name]] = {}
            for module, paths in self.imports.items():
                graph.setdefault(module[:depth], set()).update(
                    {self.home(it)[:depth] for it in paths} - {module[:depth]}
                )
            try:
                graphlib.TopologicalSorter(graph).prepare()
            except graphlib.CycleError as error:
                yield " -> ".join(str(self.files[module]) for module in reversed(error.args[1]))
                return


if __name__ == "__main__":
    circles = [circle for source in sorted(Path("crates").glob("**/src")) for circle in Crate(source).circles()]
    for circle in circles:
        print(f"These import each other in a circle: {circle}")
    sys.exit(bool(circles))
