"""Imports run one way. Those inside functions and under TYPE_CHECKING count too."""

import ast
from collections import Counter
from graphlib import CycleError, TopologicalSorter

import pytest

# A package may import from itself and from those before it.
LAYERS = ["errors", "files", "progress", "psychrometrics", "schema", "caching", "preprocessing", "io", "simulation"]
LAYERS += ["datasets", "search", "evaluation", "models", "papers", "outlook", "services", "site", "plots", "workspace"]
LAYERS += ["__init__", "cli", "__main__"]


def build_import_graph(package):
    """Return, for each module of `package`, the package's modules that it imports."""
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in package.rglob("*.py")
    }
    graph = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                inner = [f"{node.module}.{alias.name}" for alias in node.names]
                graph[name] |= {module if module in paths else node.module for module in inner}
    return {name: imported & set(paths) for name, imported in graph.items()}


def get_layer(module):
    return [*module.split("."), "__init__"][1]


def test_imports_run_down_the_layers(root):
    for module, imported in build_import_graph(root / "lib/greencast").items():
        for other in imported:
            assert LAYERS.index(get_layer(other)) <= LAYERS.index(get_layer(module)), f"{module} imports {other}"
            if get_layer(module) == "search":
                assert get_layer(other) in ("search", "errors", "files", "progress"), f"{module} imports {other}"


def test_no_module_is_in_an_import_cycle(root):
    graph = build_import_graph(root / "lib/greencast")
    assert set(TopologicalSorter(graph).static_order()) == set(graph)


def test_cycle_through_a_function_level_import_is_detected(tmp_path):
    package = tmp_path / "toy"
    package.mkdir()
    (package / "a.py").write_text("from toy import b")
    (package / "b.py").write_text("def later():\n    from toy.a import name")
    with pytest.raises(CycleError):
        TopologicalSorter(build_import_graph(package)).prepare()


def test_no_two_modules_or_classes_share_a_name(root):
    paths = list((root / "lib/greencast").rglob("*.py"))
    modules = Counter(path.stem for path in paths if not path.stem.startswith("__"))
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_bytes())))
    classes = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in (modules + classes).items() if count > 1] == []
