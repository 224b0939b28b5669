"""A network's pairs as a formula's response sees them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from waxglm.errors import DataError, listing, plural, quote
from waxglm.formula.parsing import Formula
from waxglm.network.located import MAX_PAIR_ROWS, Located
from waxglm.observed.response import Response, evaluated
from waxglm.pairs.blocks import Block, PairSet, unit_weights


def responding(
    located: Located, formula: Formula, response: Response
) -> tuple[PairSet, Block | None, tuple[str, ...]]:
    """Return the pairs with their responses, any that alone take part, and what is left out."""
    _check(located, formula, response)
    if response.trials is not None:
        return _with_trials(located, formula, response)
    pairs, count = located.pairs, len(located.pairs.source)
    if formula.response.bare != "edge" or not response.is_binary:
        ones, ends = unit_weights(count), (pairs.source, pairs.target)
        links = Block(ones, ones > 0, ones, *ends)
        table = _table(located, replace(links, value=pairs.value), [])
        links = response.fill(links, formula.response, table)
        if links.linked.all():
            pairs = pairs.with_values(links.value)
        else:
            links = links[links.linked]
            pairs = replace(pairs, source=links.ends[0], target=links.ends[1], value=links.value)
    elif pairs.value is not None:
        pairs = pairs.with_values(None)
    if not response.has_zeros:
        return pairs, pairs.link_block(), ()
    used = [data.ends for name, data in located.pair_data.items() if name in formula.variables]
    return replace(pairs, special=np.hstack(used)) if used else pairs, None, ()


def _check(located: Located, formula: Formula, response: Response) -> None:
    factor, own = formula.response, ["edge", *filter(None, [located.value_name])]
    if not set(factor.variables) <= set(own) or set(own) & set(formula.variables):
        raise DataError(
            f"On a network, a formula must have {' or '.join(map(quote, own))} as its response and "
            f'nowhere else, as in "edge ~ distance"; {formula.text!r} does not. To fit another '
            "column of the links, name it with weight=, or fit net.pairs()."
        )
    if not response.has_zeros and factor.bare == "edge":
        raise DataError(
            f"The {response.kind} family needs links with values, and 'edge' is 1 for all. Name "
            "the links' value with weight=, and make that the response."
        )
    unlinked = pd.DataFrame(0.0, [0], list(factor.variables)) if not factor.bare else None
    if response.has_zeros and unlinked is not None and evaluated(factor, unlinked) != 0:
        raise DataError(
            f"The response {factor.code!r} must be 0 for a pair with no link. Model the value "
            'itself, or use family="gaussian", which fits the links alone.'
        )


def _with_trials(
    located: Located, formula: Formula, response: Response
) -> tuple[PairSet, Block, tuple[str, ...]]:
    pairs = located.pairs
    if not set(response.trials_column) <= set(located.pair_data):
        raise DataError(
            f"On a network, trials={quote(response.trials)} must be a number or the name of its "
            f"pair_data, which has {listing(located.pair_data) or 'none'}."
        )
    if pairs.n_pairs > MAX_PAIR_ROWS:
        raise DataError(
            f"trials= lists every pair, up to {MAX_PAIR_ROWS:,}; the network has "
            f"{pairs.n_pairs:,}. Fit a frame of the pairs that had any trials."
        )
    block = pairs.block()
    block = response.fill(block, formula.response, _table(located, block, response.trials_column))
    idle = int((block.weight == 0).sum())
    return pairs, block[block.weight > 0], (f"{plural(idle, 'pair')} with no trials",) * bool(idle)


def _table(located: Located, block: Block, pair_data: list) -> pd.DataFrame:
    """Return the columns that a response may read, labelled by the nodes of each pair."""
    columns = {name: located.pair_data[name].at(*block.ends).array for name in pair_data}
    columns["edge"] = block.linked
    if located.value_name:
        columns[located.value_name] = block.value
    modes = located.nodes.sides
    codes = [block.ends[0], block.ends[1] - located.pairs.first]
    index = pd.MultiIndex(modes, codes, verify_integrity=False)
    return pd.DataFrame(columns, index, copy=False)
