"""The options that a model file stores, and that `train(like=...)` inherits from it."""

import logging
import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import msgspec

from goalie_sdk.corpus import Corpus, Source
from goalie_sdk.corpus.logs.mapping import read_mapping
from goalie_sdk.corpus.table import merge_rules
from goalie_sdk.encoding import Rules
from goalie_sdk.errors import ModelError
from goalie_sdk.recognizers.model_file import ModelFile, ModelInfo
from goalie_sdk.training.vocabulary import PropKinds, load_with_props

type _Bins = dict[str, tuple[float, ...]]

_log = logging.getLogger(__name__)


def describe_source(source: Source) -> dict[str, Any]:
    """Return the entries of `ModelInfo.settings` that say how `source` is read.

    A custom `skip_when` on a column other than the action may name players, so only the names of
    its columns are stored. The mapping's rules are in the vocabulary.
    """
    mapping = source.mapping
    private_conditions = [
        condition
        for condition in mapping.custom_skip_conditions
        if set(condition) != {mapping.action or "action"}
    ]
    skip_when = [item for item in mapping.skip_conditions if item not in private_conditions]
    renames = {"arm": mapping.arm_renames} if mapping.arm_renames else {}  # these are no rules
    columns = msgspec.structs.replace(
        mapping, skip_when=skip_when or {}, ignore=(), bins={}, renames=renames
    )
    return {
        "properties": source.properties,
        "mapping": msgspec.to_builtins(columns),
        "skip_columns": sorted(set[str]().union(*private_conditions)),
    }


def read_base_model(path: str | os.PathLike[str]) -> ModelInfo:
    """Return the metadata of the model file whose options are inherited."""
    info = ModelFile(path, "cpu").info
    if info.domain:
        raise ModelError(f"{path} is a planning network, so `train` cannot inherit its settings.")
    return info


def load_like(
    base: ModelInfo, source: Source, kinds: PropKinds
) -> tuple[Source, PropKinds, Corpus]:
    """Complete `source` and `kinds` with the options of `base`, and load the corpus."""
    all_kinds = _inherit_kinds(kinds, base, source.properties)
    source = _inherit_source_options(source, base)
    props = []
    if source.properties is None:  # as with a mapping, a prop that has a rule is read by default
        rules = base.vocabulary.rules
        props = [prop for prop in base.vocabulary.props if prop in rules.bins | rules.renames]
    bins = _select_inherited_bins(base, kinds.props)
    corpus = load_with_props(replace(source, numeric_props=tuple(bins)), all_kinds, props)
    return source, all_kinds, _inherit_rules(corpus, base, bins)


def _inherit_source_options(source: Source, base: ModelInfo) -> Source:
    """Fill the props and mapping settings that `source` lacks with those of `base`."""
    columns = base.settings.get("skip_columns")
    if columns and not source.mapping.custom_skip_conditions:
        _log.warning(
            "Warning: The earlier model's `skip_when` on %s is not inherited, because a model file "
            "does not store values that may name players. Give it again if it still applies.",
            ", ".join(f"`{column}`" for column in columns),
        )
    properties = source.properties
    if properties is None:
        vocabulary = base.vocabulary
        properties = base.settings.get("properties", (*vocabulary.props, *vocabulary.numeric))
    mapping = read_mapping(base.settings.get("mapping"), source.mapping)
    return Source.of(source, properties=properties, mapping=mapping)


def _inherit_kinds(
    kinds: PropKinds, base: ModelInfo, properties: Collection[str] | None
) -> PropKinds:
    """Add the kinds that were given for `base`, for the props in `properties` unless it is None."""

    def select_props(setting: str) -> Iterator[str]:
        for prop in base.settings.get(setting, ()):
            if prop not in kinds.props and (properties is None or prop in properties):
                yield prop

    return PropKinds(
        (*kinds.numeric, *select_props("numeric")),
        (*kinds.categorical, *select_props("categorical")),
    )


def _select_inherited_bins(base: ModelInfo, given_props: Collection[str]) -> _Bins:
    """Quantile bins are computed again, and so not inherited; nor are the bins of `given_props`."""
    unbinned_props = {*base.settings.get("binned", ()), *given_props}
    bins = base.vocabulary.rules.bins
    return {prop: edges for prop, edges in bins.items() if prop not in unbinned_props}


def _inherit_rules(corpus: Corpus, base: ModelInfo, bins: _Bins) -> Corpus:
    """Add `bins` and the other rules of `base` to those of `corpus`, which take precedence."""
    old_rules, new_rules = base.vocabulary.rules, corpus.rules
    # A rename is applied once, so every name must lead directly to its latest name.
    old_renames = _apply_to_targets(old_rules, new_rules)
    rules = merge_rules(Rules(old_renames, bins, old_rules.ignore), new_rules)
    rules = msgspec.structs.replace(rules, renames=_apply_to_targets(rules, rules))
    ignore = dict.fromkeys(rules.apply_rename("action", action) for action in rules.ignore)
    return replace(corpus, rules=msgspec.structs.replace(rules, ignore=tuple(ignore)))


def _apply_to_targets(rules: Rules, later_rules: Rules) -> dict[str, dict[str, str]]:
    """Return the renames of `rules`, with each new name renamed by `later_rules`."""
    return {
        column: {old: later_rules.apply_rename(column, new) for old, new in renames.items()}
        for column, renames in rules.renames.items()
    }
