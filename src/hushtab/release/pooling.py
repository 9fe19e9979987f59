"""From several sites' releases to one. It reads no row and spends nothing."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hushtab import __version__
from hushtab.errors import InputError
from hushtab.files import Location
from hushtab.methods.steered.pooling import SiteModel, pool_models
from hushtab.models.additive import AdditiveModel
from hushtab.privacy.sites import guarantee_across
from hushtab.progress import notice
from hushtab.release.file import read_manifest, read_release
from hushtab.release.manifest import MOST_SITES, Manifest, Release, Site, is_sound
from hushtab.release.shared_schema import shared_schemas, site_codes
from hushtab.tables.check.misfits import Coverage
from hushtab.tables.encode import layout_of
from hushtab.tables.parse.spelling import fold
from hushtab.tables.read.options import ReadOptions
from hushtab.tables.schema import Schema

_MOST_ROWS = 1e12  # a file is untrusted
_MIXED_LINKS = (  # stored pools are known by this text
    "Some sites fitted ratios and others differences, so the effects are converted roughly. "
    'To avoid that, give the outcome a "link" in the schema.'
)


def open_sites(sources: Sequence[Location | Release]) -> list[tuple[str, Release]]:
    """Each with a name: its file's, without the folder, or else its place."""
    plain = [
        f"site {k}" if isinstance(each, Release) else Path(each).name for k, each in enumerate(sources, 1)
    ]
    names = [f"{name} ({k})" if plain.count(name) > 1 else name for k, name in enumerate(plain, 1)]
    for name, each in zip(
        names, sources, strict=True
    ):  # opening another method's may need PyTorch, or weights
        if (
            method := (each.manifest if isinstance(each, Release) else read_manifest(each)).method
        ) != "steered":
            raise InputError(
                f"Only steered releases can be pooled, and the method of {name} is {method!r:.40}."
            )
    return [
        (n, each if isinstance(each, Release) else read_release(each))
        for n, each in zip(names, sources, strict=True)
    ]


def pool_releases(named: Sequence[tuple[str, Release]]) -> Release:
    """From what `open_sites` gives. The names are published, but a pool's own sites keep theirs."""
    if len(named) < 2:
        raise InputError("Pooling takes at least two releases, one from each site.")
    names, releases = [name for name, _ in named], [release for _, release in named]
    manifests, within = [each.manifest for each in releases], [_sites_of(*each) for each in named]
    _refuse_repeats(names, within)
    guarantees = [site.guarantee for sites in within for site in sites]
    if len(guarantees) > MOST_SITES:
        raise InputError(f"These releases hold {len(guarantees):,} sites, and the limit is {MOST_SITES}.")
    if not is_sound(guarantee := guarantee_across(guarantees, len(guarantees))):
        raise InputError("Together these releases' budgets are so large that no guarantee is left to state.")
    schema, declared = shared_schemas(names, manifests)
    models = [_site_model(release, own, schema) for release, own in zip(releases, within, strict=True)]
    model, weights = pool_models(models, layout_of(schema))
    sites = [
        site.model_copy(update={"weight": site.weight * weight})
        for own, weight in zip(within, weights.tolist(), strict=True)
        for site in own
    ]
    readings, inputs = {each.reading for each in manifests}, {tuple(each.inputs) for each in manifests}
    manifest = Manifest(
        format_version=4,  # an earlier reader knows neither the model nor that it has several guarantees
        made_with=__version__,
        method="steered",
        guarantee=guarantee,
        sites=sites,
        complete_schema=schema,
        declared_schema=declared,
        person=manifests[0].person if guarantee.unit == "person" else None,
        checked=any(each.checked for each in manifests),  # a condition at one site is one on the whole
        multiline=any(each.multiline for each in manifests),
        recorded=all(each.recorded for each in manifests),
        rows=model.rows,
        spending=_spending(manifests),
        cautions=[*guarantee.cautions(), *_cautions(releases, sites)],
        holdout=None,
        score=None,
        settings=model.state()[0],
        reading=readings.pop() if len(readings) == 1 else ReadOptions(),
        left_out={name: why for each in manifests for name, why in each.left_out.items()},
        coverage=_coverage(manifests),
        inputs=list(inputs.pop() if len(inputs) == 1 else schema.columns),
    )
    for caution in manifest.cautions:
        notice(f"Warning: {caution}")
    return Release(manifest, model)


def _additive(release: Release) -> AdditiveModel:
    assert release.model.additive is not None
    return release.model.additive


def _sites_of(name: str, release: Release) -> list[Site]:
    manifest, model = release.manifest, _additive(release)
    if manifest.sites:
        return manifest.sites
    # Of the model alone, so that a copy is known whatever its file's name or its card's details.
    digest = hashlib.sha256(np.array([release.model.rows, *model.intercept], "<f8").tobytes())
    for column in range(len(model.binning.columns)):
        digest.update((model.main_effect(column) + 0.0).astype("<f8").tobytes())
    return [
        Site(
            name=name,
            guarantee=manifest.guarantee,
            rows=manifest.rows,
            weight=1.0,
            recorded=manifest.recorded,
            cautions=manifest.cautions,
            model_sha256=digest.hexdigest(),
            person=manifest.person,
            checked=manifest.checked,
            multiline=manifest.multiline,
        )
    ]


def _refuse_repeats(names: Sequence[str], within: Sequence[Sequence[Site]]) -> None:
    seen: dict[str, str] = {}
    for name, sites in zip(names, within, strict=True):
        for site in sites:
            where = f"{site.name!r:.200} (inside {name})" if len(sites) > 1 else name
            if site.model_sha256 in seen:
                raise InputError(
                    f"{seen[site.model_sha256]} and {where} are the same release, and its site would "
                    "count twice. Give each site's release once."
                )
            seen[site.model_sha256] = where


def _site_model(release: Release, sites: Sequence[Site], schema: Schema) -> SiteModel:
    own, model = release.schema, _additive(release)
    rows, mu, weights = np.array([(s.rows, s.guarantee.mu / s.guarantee.steps, s.weight) for s in sites]).T
    rows, weights = rows.clip(1, _MOST_ROWS), weights + 1e-12
    rows *= np.clip(release.model.rows, 1, _MOST_ROWS) / rows.sum()
    if schema.weight and own.weight and schema.weight.max and own.weight.max:
        rows *= own.weight.max / schema.weight.max  # a unit counts by its weight over the bound
    if len(model.evidence) not in (0, len(sites)):
        raise InputError("A pooled release lists other sites than it holds. Get a fresh copy from its owner.")
    codes = [site_codes(column, own.columns[name]) for name, column in schema.columns.items()]
    return SiteModel(model, rows, mu, weights / weights.sum(), codes)


def _coverage(manifests: Sequence[Manifest]) -> dict[str, Coverage]:
    """The least of the sites', so that no site's own rows are refused. Merging only widens a column."""
    sites = [each.training_table.discovered for each in manifests]
    return {
        name: Coverage(fitting=min(c.fitting for c in own), beyond_one=min(c.beyond_one for c in own))
        for name in manifests[0].complete_schema.columns
        if (own := [site[name] for site in sites if name in site])
    }


def _spending(manifests: Sequence[Manifest]) -> dict[str, float]:
    """Each stage's share of all the sites' mu squared."""
    whole = sum(each.guarantee.mu**2 for each in manifests)
    stages = dict.fromkeys(stage for each in manifests for stage in each.spending)
    return {
        s: sum(each.spending.get(s, 0) * each.guarantee.mu**2 for each in manifests) / whole for s in stages
    }


def _cautions(releases: Sequence[Release], sites: Sequence[Site]) -> list[str]:
    cautions = []
    if not all(_additive(each).evidence for each in releases):
        cautions.append(
            "A site's release is from before there were intervals. So the pooled effects have none, and are "
            "as shrunk as the sites' own."
        )
    was_mixed = any(_MIXED_LINKS in each.manifest.cautions for each in releases)  # a pool has only one link
    if was_mixed or len({each.model.outcome.ratio_of for each in releases}) > 1:
        cautions.append(_MIXED_LINKS)
    if len({fold(site.person) for site in sites if site.person}) > 1:
        cautions.append(
            "The sites tell people apart by differently named columns, which are listed by site. If one of "
            "them names something smaller, such as a visit, people are protected less there."
        )
    conditions = [(site.checked, site.multiline) for site in sites]
    if (False, False) in conditions and len(set(conditions)) > 1:  # the pool's own conditions would hide this
        cautions.append(
            "A site skipped the owner's check. There, a record with a line break inside quotes may have "
            "counted as several, or as another person's."
        )
    if warned := sum(bool(site.cautions) for site in sites):
        cautions.append(
            f"{warned} of the {len(sites)} sites' releases came with warnings, which are listed by site."
        )
    return cautions
