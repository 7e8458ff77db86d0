"""import-linter orders the packages. This holds single modules, and counts imports inside functions too."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent.parent / "src"


def imports_by_module(root):
    paths = {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
        for path in root.rglob("*.py")
    }

    def imported(node):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            return [full if (full := f"{node.module}.{one.name}") in paths else node.module for one in node.names]
        return [one.name for one in node.names] if isinstance(node, ast.Import) else []

    return {
        module: {name for node in ast.walk(ast.parse(path.read_bytes())) for name in imported(node) if name in paths}
        for module, path in paths.items()
    }


def test_no_module_imports_itself_by_any_route():
    graph = imports_by_module(SOURCE)
    assert "pinledger.core.source" in graph["pinledger.core.findings"]
    TopologicalSorter(graph).prepare()


def test_a_cycle_inside_a_function_is_seen(repo):
    repo.write({"p/__init__.py": "", "p/a.py": "from p import b", "p/b.py": "def f():\n    from p.a import x\n"})
    with pytest.raises(CycleError):
        TopologicalSorter(imports_by_module(repo.root)).prepare()
