"""No modules import each other in a circle, and no two classes share a name."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ["base", "risk", "mdp", "algorithms", "bounds", "files", "verify", "experiments", "cli"]


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(["ocerl", *parts]).removesuffix(".__init__")


MODULES = {
    module_name(path): ast.parse(path.read_text(encoding="utf-8"))
    for folder in FOLDERS
    for path in (ROOT / folder).rglob("*.py")
}


def imported(node):
    """The modules that are imported at run time, inside functions too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        names = (f"{node.module}.{alias.name}" for alias in node.names)
        yield from (name if name in MODULES else node.module for name in names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported(child)


def test_no_modules_import_each_other_in_a_circle():
    graph = {name: set(imported(tree)) & MODULES.keys() for name, tree in MODULES.items()}
    assert "ocerl.base.errors" in graph["ocerl.base.arrays"]
    TopologicalSorter(graph).prepare()  # It raises an error that lists the circle.


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for name, tree in MODULES.items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(name)
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}
