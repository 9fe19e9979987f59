"""A scorer written from docs/reference/model-json.md alone. It imports only the standard library."""

import datetime as dt
import hashlib
import math
import re


def score(model, row):
    bins = [bin_of(row[column["name"]], column, model["blank"]) for column in model["columns"]]
    raw = [each / 2**24 for each in model["intercept"]]
    for term in model["terms"]:
        added = effect(term, [bins[j] for j in term["columns"]], range(len(raw)))
        raw = [one + other for one, other in zip(raw, added, strict=True)]
    return outputs(model["output"], raw, row)


def bin_of(value, column, blank):
    if column["type"] == "category":
        return level_bin(value, column, blank)
    if column["type"] == "date" and value is not None:
        value = math.floor(dt.datetime.fromisoformat(value).replace(tzinfo=dt.UTC).timestamp())
    if value is None or not math.isfinite(value) or value in column["missing"]:
        return len(column["edges"]) + 1
    return sum(edge <= value for edge in column["edges"])


def level_bin(value, column, blank):
    levels, buckets = column["levels"], column["buckets"]
    if value is None:
        return len(levels) + buckets
    text = str(value).lower() if isinstance(value, bool) else str(value)
    key = re.sub("[ \t\n\r\u00a0]+", " ", text).strip(" ")
    if key in levels:
        return levels.index(key)
    key = "".join(column["folds"].get(character, character) for character in key).lower()
    key = re.sub(r"^(?:[+]|(-))?0*([1-9][0-9]*|0)(?:([.][0-9]*[1-9])0*|[.]0*)?$", r"\1\2\3", key)
    if key in column["keys"]:
        return column["keys"][key]
    if buckets and key not in blank:
        return len(levels) + int(hashlib.sha256(key.encode()).hexdigest()[:16], 16) % buckets
    return len(levels) + buckets


def effect(term, bins, width):
    def summed(tables):
        return [sum(each) for each in zip(*(t[b] for t, b in zip(tables, bins, strict=True)), strict=True)]

    def bounded(value):
        return round(min(max(value, -8), 8) * 1024) / 1024

    if term["type"] == "main":
        return [term["values"][bins[0]][k] / 2**24 for k in width]
    if term["type"] == "product":
        feature = math.floor((term["first"][bins[0]] * term["second"][bins[1]] + 128) / 256)
        return [term["weights"][k] * feature / 2**24 for k in width]
    if term["type"] == "histogram":
        cells = [total % 65536 % term["size"] for total in summed(term["offsets"])]
        means = [
            sum(sums[g][cell] for g, cell in enumerate(cells)) / 1024 / len(cells) for sums in term["sums"]
        ]
        c = max(means[-1], 0) + term["floor"]
        gain = term["prior"] * c / (c + term["noise"] + term["prior"] * c * c)
        return [bounded(term["weight"] * gain * means[k]) for k in width]
    assert term["type"] == "fourier"
    angles = [2 * math.pi * (total % 256) / 256 for total in summed(term["phases"])]
    waves = [(round(256 * math.cos(angle)), round(256 * math.sin(angle))) for angle in angles]
    totals = (
        sum(term["cosine"][f][k] * c + term["sine"][f][k] * s for f, (c, s) in enumerate(waves))
        for k in width
    )
    return [bounded(total / 2**24) for total in totals]


def outputs(output, raw, row):
    if output["type"] == "class":
        logits = raw if len(raw) > 1 else [-raw[0], raw[0]]
        odds = [math.exp(logit - max(logits)) for logit in logits]
        shares = {
            f"proba_{label}": each / sum(odds) for label, each in zip(output["classes"], odds, strict=True)
        }
        return {"prediction": output["classes"][logits.index(max(logits))], **shares}
    linear = output["offset"] + output["scale"] * raw[0]
    if output["type"] == "mean":
        mean = math.exp(min(linear, 700)) if output["link"] == "log" else linear
        mean = min(max(mean, output["low"]), output["high"])
        if output["exposure"] is None:
            return {"prediction": mean}
        exposure = row[output["exposure"]]
        return {
            "prediction": mean * exposure if exposure is not None and 0 <= exposure < math.inf else None,
            "rate": mean,
        }
    times, hazards, found = output["times"], output["hazards"], {"risk_score": linear}
    for at in output["at"]:
        k = min(sum(time <= at["time"] for time in times), len(times) - 1) - 1
        hazard = hazards[k] + (hazards[k + 1] - hazards[k]) * (at["time"] - times[k]) / (
            times[k + 1] - times[k]
        )
        found[f"risk_at_{at['name']}"] = 1 - math.exp(-hazard * math.exp(min(linear, 50)))
    return found
