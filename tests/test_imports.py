import graphlib

import grimp


def test_no_file_imports_itself_by_any_route():
    graph = grimp.build_graph("nodwyn", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)
