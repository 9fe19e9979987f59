import ast
import re
import subprocess
import sys
from pathlib import Path

import hushtab
from support.patients import patient_files

SOURCE = Path(hushtab.__file__).parent
LAYERS = [  # a module may import its own layer and those before it
    {"__version__", "errors", "files", "progress", "arrays", "cluster", "threads"},
    {"tables"},
    {"privacy"},
    {"preprocess"},
    {"outcomes"},  # after preprocess, since an outcome is counted and located as a column is
    {"access"},
    {"models"},
    {"backbones"},
    {"methods"},
    {"release"},
    {"analysis"},
    {"export"},
    {"base_estimator", "estimator", "regressors", "inputs", "shareable"},
    {"pretrain"},
    {"audit"},
    {"bench"},
    {"reports"},
    {"cli", "demo", "description", "__init__", "__main__"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_follow_the_layers():
    against = [
        (str(path.relative_to(SOURCE)), name)
        for path in SOURCE.rglob("*.py")
        for name in imports_of(path)
        if name.startswith("hushtab.")
        and DEPTH[name.split(".")[1]] > DEPTH[path.relative_to(SOURCE).parts[0].removesuffix(".py")]
    ]
    assert against == []


def test_methods_and_preprocessing_reach_rows_only_through_the_curator():
    behind_the_door = tuple(
        f"hushtab.privacy.{name}" for name in ("rows.blocks", "rows.sources", "curator.exact_totals")
    )
    folders = "methods/steered", "preprocess", "outcomes", "models", "analysis/describing"
    files = [path for folder in folders for path in (SOURCE / folder).rglob("*.py")]
    assert files
    assert [name for path in files for name in imports_of(path) if name.startswith(behind_the_door)] == []


def test_only_the_access_path_checks_charges_and_builds_a_curator():
    def callers(pattern):
        texts = {
            path.relative_to(SOURCE).as_posix(): path.read_text("utf-8") for path in SOURCE.rglob("*.py")
        }
        return {name for name, text in texts.items() if re.search(pattern, text)}

    assert callers(r"\bCurator\(") == {"access.py", "privacy/curator.py"}  # the latter, for a holdout
    assert callers(r"(?i)ledger\.charge\(") == {"access.py"}
    raw_readers = {"cli/check.py", "audit/loading.py", "bench/tables.py"}  # their output is not private
    raw_readers |= {"analysis/planning/public.py"}  # its table is public
    assert callers(r"(?<!def )check_table\(") - raw_readers == {"access.py"}
    assert callers(r"unittest|\bmock\b") == set()


def packages_loaded_by(*commands):
    script = (
        "import sys\nfrom hushtab.cli.main import run\n"
        f"assert not any(map(run, {[list(map(str, command)) for command in commands]}))\n"
        "print(*{name.split('.')[0] for name in sys.modules})"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


def test_help_imports_nothing_heavy():
    heavy = {"numpy", "scipy", "sklearn", "pyarrow", "pandas", "opendp", "matplotlib", "torch"}
    loaded = packages_loaded_by(["--help"], ["release", "--help"])
    assert "typer" in loaded
    assert not loaded & heavy


def test_releasing_and_predicting_import_no_pytorch(tmp_path):
    (table, schema), model = patient_files(tmp_path), tmp_path / "model.hush"
    loaded = packages_loaded_by(
        ["release", table, "--schema", schema, "--epsilon", 1, "-o", model],
        ["predict", model, table, "-o", tmp_path / "out.csv"],
    )
    assert "opendp" in loaded
    assert not loaded & {"torch", "sklearn", "matplotlib", "dask"}
