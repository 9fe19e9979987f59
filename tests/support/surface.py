"""Describes the public surface of whichever hushtab is imported, and compares two such descriptions.

To record a release, put its `src` and this repository's `tests` on PYTHONPATH, and run

    python -m support.surface > tests/compatibility/version-X.json
"""

import inspect
import json
import pkgutil
import re
import tempfile
from pathlib import Path
from typing import Literal, get_args, get_origin

import numpy as np
import pandas as pd
import typer.main

from hushtab import Schema
from hushtab.cli.main import app
from support.cli import hushtab

# Each name in the manual, with the methods of it that the manual names.
DOCUMENTED = {
    "hushtab:PrivateClassifier": "fit predict predict_proba score explain save get_params set_params",
    "hushtab:load": "",
    "hushtab:Schema": "load save",
    "hushtab.audit:AuditPlan": "",
    "hushtab.audit:audit_estimator": "",
    "hushtab.audit:audit_fitted": "",
    "hushtab.audit:audit_table": "",
    "hushtab.audit:audit_predictions": "",
    "hushtab.audit:HardenedClassifier": "predict predict_proba",
    "hushtab.audit:NeighbourKAnonymity": "",
    "hushtab.audit:UniformKAnonymity": "",
    "hushtab.audit:TargetedKAnonymity": "",
    "hushtab.audit:AttentionDropout": "",
    "hushtab.reports.audit:write_report": "",
    "hushtab.backbones:load_backbone": "",
    "hushtab.tables.layout:Layout": "",
    "hushtab.tables.layout:Levels": "",
    "hushtab.tables.layout:Range": "",
    "hushtab.privacy.ledger:Ledger": "create statement",
    "hushtab.methods.tabpate.query_time:QueryTime": "predict",
}
# Likewise, for classes that users receive or extend, and whose constructors are not theirs to call.
DOCUMENTED_METHODS = {
    "hushtab.audit:Audit": "save_row_risks",
    "hushtab.backbones:Tap": "keys weights",
    "hushtab.backbones:Backbone": "condition",
    "hushtab.backbones:Predictor": "probabilities",
    "hushtab.backbones:Trainable": "logits",
    "hushtab.methods.privtab:ReleasedSummary": "create load save predict_proba",
}

# A command line with an unknown name in it. The refusal lists the known ones.
NAMED_CHOICES = {
    "audit --model": "audit {table} --target outcome -o {out} --model nonesuch",
    "audit --attacks": "audit {table} --target outcome -o {out} --model forest --attacks nonesuch",
    "audit --defence": "audit {table} --target outcome -o {out} --model icl --defence nonesuch",
    "bench --methods": "bench {folder} -o {out} --methods nonesuch",
    "release --backbone": "release {table} {release} -o {out} --method tabpate --backbone nonesuch",
    "pretrain privtab --preset": "pretrain privtab -o {out} --preset nonesuch",
    "pretrain icl --preset": "pretrain icl -o {out} --preset nonesuch",
}

_AUDIT = "{table} --schema {schema} -o {out} --rows 120 --repeats 2 --references 1 --jobs 1"
_STUDY = "{table} --schema {schema} -o {out} --rows 120 --repeats 1 --references 1 --jobs 1"
_RELEASE = "release {table} {release} --holdout 0.5 --ledger {ledger} -o {out}.hush"
# Command lines, and then the file that they write. With no file, it is what the last one prints.
OUTPUTS = {
    "schema": (["schema {table} --target outcome --public"], None),
    "inspect --json": ([_RELEASE, "inspect {out}.hush --json"], None),
    "budget show --json": ([_RELEASE, "budget show {ledger} --json"], None),
    "predict": ([_RELEASE, "predict {out}.hush {table} --keep age -o {out}.csv"], "{out}.csv"),
    "audit": ([f"audit {_AUDIT} --model forest --attacks rmia,attack-p"], "{out}/report.json"),
    "audit --defence": (
        [f"audit {_AUDIT} --model leaky-control --defence targeted-kanon --no-compare"],
        "{out}/report.json",
    ),
    "audit --member": (
        ["audit {table} --target outcome --member member -o {out}"],
        "{out}/report.json",
    ),
    "audit --row-risks": (
        ["audit {table} --target outcome --member member -o {out} --row-risks {out}.csv"],
        "{out}.csv",
    ),
    "study grid": ([f"study grid {_STUDY} --model leaky-control --attacks amia"], "{out}/study.json"),
    "study context": ([f"study context {_STUDY} --model leaky-control --shares 1"], "{out}/study.json"),
    "study columns": ([f"study columns {_STUDY} --model leaky-control --columns 2"], "{out}/study.json"),
    "study fine-tuning": ([f"study fine-tuning {_STUDY} --steps 1"], "{out}/study.json"),
    "bench --epsilons": (
        ["bench {folder} -o {out} --methods steered,logistic --epsilons 1 --splits 1"],
        "{out}/report.json",
    ),
    "bench --mus": (["bench {folder} -o {out} --methods logistic --mus 1 --splits 1"], "{out}/report.json"),
}
_KEYED_BY_NAME = ("attacks", "spending")  # their keys are the names of whatever was run

SCHEMA = {
    "target": "outcome",
    "classes": ["no", "yes"],
    "columns": {
        "age": {"type": "number", "min": 0, "max": 120},
        "admitted": {"type": "date", "min": "2020-01-01", "max": "2026-01-01"},
        "ward": {"type": "category", "values": ["north", "south"], "buckets": 2},
    },
}


def visits(rows=3000):
    random = np.random.default_rng(0)
    age, guess = random.integers(18, 90, rows), random.random(rows).round(3)
    return pd.DataFrame(
        {
            "age": age,
            "admitted": np.datetime64("2021-01-01") + random.integers(0, 1000, rows),
            "ward": random.choice(["north", "south"], rows),
            "outcome": np.where(age + random.normal(0, 20, rows) > 55, "yes", "no"),
            "proba_no": 1 - guess,
            "proba_yes": guess,
            "member": random.integers(0, 2, rows),
        }
    )


def signatures():
    """Each documented callable's parameters, as Python source without annotations."""
    names = list(DOCUMENTED)
    for owner, methods in (DOCUMENTED | DOCUMENTED_METHODS).items():
        names += [f"{owner}.{method}" for method in methods.split()]
    return {name: signature_of(pkgutil.resolve_name(name)) for name in sorted(names)}


def signature_of(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))[1:-1]


def broken_calls(old, new):
    """Why a call written for the `old` parameters could fail, or change its meaning, with the `new`."""
    old, new = (inspect.signature(eval(f"lambda {text}: None")).parameters for text in (old, new))
    faults = []
    for place, (name, was) in enumerate(old.items()):
        now = new.get(name)
        if now is None:
            faults.append(f"{name} is gone")
            continue
        if now.kind not in (was.kind, now.POSITIONAL_OR_KEYWORD):
            faults.append(f"{name} is now {now.kind.description}")
        if was.kind <= was.POSITIONAL_OR_KEYWORD and list(new).index(name) != place:
            faults.append(f"{name} has moved")
        if was.default is not was.empty and now.default != was.default:
            faults.append(f"{name} no longer defaults to {was.default!r}")
    for name, now in new.items():
        is_variadic = now.kind in (now.VAR_POSITIONAL, now.VAR_KEYWORD)
        if name not in old and now.default is now.empty and not is_variadic:
            faults.append(f"{name} is new and required")
    return faults


def commands(command=None, name="hushtab"):
    """For each command, what each argument and each spelling of a flag takes."""
    command = command or typer.main.get_command(app)
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    found = {f"argument {place}": _takes(each) for place, each in enumerate(arguments, 1)}
    for option in command.params:
        if option not in arguments:
            found |= dict.fromkeys([*option.opts, *option.secondary_opts], _takes(option))
    described = {name: found}
    for word, child in getattr(command, "commands", {}).items():
        described |= commands(child, f"{name} {word}")
    return described


def _takes(parameter):
    annotation = parameter.type_descriptor.annotation
    kind = {int: "integer", float: "number", bool: "switch"}.get(annotation, "text")
    takes = {"type": kind} | ({"required": True} if parameter.required else {"default": parameter.default})
    if parameter.multiple:
        takes["repeatable"] = True
    if get_origin(annotation) is Literal:
        takes["choices"] = list(get_args(annotation))
    return takes


def broken_command_lines(old, new):
    """Why a command line written for the `old` flags could fail, or change its meaning, with the `new`."""
    faults = []
    for flag, was in old.items():
        now = new.get(flag)
        if now is None:
            faults.append(f"{flag} is gone")
            continue
        for key in was.keys() & {"type", "default", "repeatable"}:
            if key not in now or now[key] != was[key]:
                faults.append(f"{flag} has another {key}")
        if "choices" in now and not ("choices" in was and set(was["choices"]) <= set(now["choices"])):
            faults.append(f"{flag} takes fewer values")
    return faults + [f"{flag} is new and required" for flag in new.keys() - old if "required" in new[flag]]


def named_choices(name, folder):
    refusal = run(NAMED_CHOICES[name], write_inputs(folder))
    assert refusal.code == 2, refusal.err
    return re.findall(r"[\w-]+(?=, )|(?<=, )[\w-]+", refusal.err.partition("nonesuch")[2])


def output_keys(name, folder):
    """The path to every key of a JSON output, or the header of a CSV file."""
    (lines, written), files = OUTPUTS[name], write_inputs(folder)
    for line in ["budget init {ledger} --epsilon 20", *lines]:
        done = run(line, files)
        assert done.code == 0, done.err
    text = Path(written.format(**files)).read_text(encoding="utf-8-sig") if written else done.out
    if written and written.endswith(".csv"):
        return text.splitlines()[0].split(",")
    return sorted(set(key_paths(json.loads(text))))


def key_paths(value, path=""):
    if isinstance(value, dict) and value:
        is_keyed_by_name = path.rpartition("/")[2] in _KEYED_BY_NAME
        for key, item in value.items():
            yield from key_paths(item, f"{path}/{'*' if is_keyed_by_name else key}")
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for item in value:
            yield from key_paths(item, f"{path}[]")
    else:
        yield path


def lost_keys(old, new):
    """A key that held null, or nothing, may hold more keys now."""
    return [key for key in old if not any(re.match(rf"{re.escape(key)}($|/|\[)", path) for path in new)]


def write_inputs(folder):
    tables = folder / "tables"
    tables.mkdir()
    files = {"folder": tables, "table": tables / "visits.csv", "schema": tables / "visits.schema.json"}
    visits().to_csv(files["table"], index=False)
    Schema(**SCHEMA).save(files["schema"])
    return files | {"out": folder / "out", "ledger": folder / "visits.ledger"}


def run(line, files):
    words = line.replace("{release}", "--schema {schema} --mu 1").split()
    return hushtab(*(word.format(**files) for word in words))


def _in_new_folder(describe, name):
    with tempfile.TemporaryDirectory() as folder:
        return describe(name, Path(folder))


def _json(value, levels, indent=""):
    """Indents the first few levels only, so that each flag and each key has one line."""
    if not levels or not value or not isinstance(value, dict | list):
        return json.dumps(value)
    inner = indent + "  "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + json.dumps(item) for item in value) + f"\n{indent}]"
    lines = (f"{inner}{json.dumps(key)}: {_json(item, levels - 1, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


if __name__ == "__main__":
    surface = {
        "signatures": signatures(),
        "commands": commands(),
        "named choices": {name: _in_new_folder(named_choices, name) for name in NAMED_CHOICES},
        "output keys": {name: _in_new_folder(output_keys, name) for name in OUTPUTS},
    }
    print(_json(surface, levels=3))
