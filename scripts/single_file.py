"""Joins the modules of python/onnxprobe that its __init__.py uses into examples/python/onnxprobe.py.

Run it after changing one of them. They share one namespace there, so no two may define the same name.
"""

import ast
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ROOT / "python" / "onnxprobe"
SINGLE_FILE = ROOT / "examples" / "python" / "onnxprobe.py"
NOTICE = "# Copy this file into your project. In onnxprobe, scripts/single_file.py generates it from python/onnxprobe."
ENTRY_MODULES = ["_writing", "_reading", "_recorder", "_verify", "_decode"]


class Joiner:
    def __init__(self) -> None:
        self.modules: set[str] = set()  # of `import X`
        self.names: defaultdict[str, set[str]] = defaultdict(set)  # of `from X import Y`
        self.sections: dict[str, str] = {}

    def add(self, module: str) -> None:
        """Adds the code of a module, after that of the package's modules which it imports."""
        if module in self.sections:
            return
        source = (PACKAGE / f"{module}.py").read_text(encoding="utf-8")
        tree = ast.parse(source)
        imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
        for node in imports:
            if isinstance(node, ast.Import):
                self.modules.update(map(ast.unparse, node.names))
            elif node.level:
                self.add(str(node.module))
            else:
                self.names[str(node.module)].update(map(ast.unparse, node.names))
        heading = "\n".join(f"# {line}".rstrip() for line in str(ast.get_docstring(tree)).splitlines())
        code = "\n".join(source.splitlines()[imports[-1].end_lineno :]).strip()
        self.sections[module] = f"{heading}\n\n\n{code}"

    def imports(self) -> str:
        lines = [(module.split()[0], f"import {module}") for module in sorted(self.modules)]
        for module, names in sorted(self.names.items()):
            lines.append((module, f"from {module} import {', '.join(sorted(names))}"))
        future, standard, others = list[str](), list[str](), list[str]()
        for module, line in lines:
            is_standard = module.partition(".")[0] in sys.stdlib_module_names
            (future if module == "__future__" else standard if is_standard else others).append(line)
        return "\n\n".join("\n".join(group) for group in (future, standard, others))


def single_file() -> str:
    joiner = Joiner()
    for module in ENTRY_MODULES:
        joiner.add(module)
    source = (PACKAGE / "__init__.py").read_text(encoding="utf-8")
    docstring, public_names = ast.get_docstring(ast.parse(source), clean=False), source[source.index("__all__") : -1]
    head = "\n\n".join([f'{NOTICE}\n"""{docstring}"""', joiner.imports(), public_names])
    return "\n\n\n".join([head, *joiner.sections.values()]) + "\n"


if __name__ == "__main__":
    SINGLE_FILE.write_text(single_file(), encoding="utf-8")
