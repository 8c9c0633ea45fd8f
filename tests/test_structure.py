import graphlib

import grimp


def test_no_files_import_each_other_in_a_circle():
    """grimp counts imports inside functions and under TYPE_CHECKING too."""
    graph = grimp.build_graph("pytest_tensorspec", "framework_workers", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    ordered = list(graphlib.TopologicalSorter(imports).static_order())  # A CycleError names the circle.
    assert ordered.index("pytest_tensorspec.plugin.session") < ordered.index("pytest_tensorspec.plugin")
