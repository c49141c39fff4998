"""`--links`: a network as a feature, whose value for each row is that row's node."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from autopu_optuna.digests import text_hashes
from autopu_optuna.errors import InputError, option
from autopu_optuna.tables.cells import words
from autopu_optuna.tables.contents import references
from autopu_optuna.tables.derived import Derived
from autopu_optuna.tables.edge_lists import EdgeList, read_edge_list
from autopu_optuna.tables.network import Network
from autopu_optuna.tables.other_files import RowIds, check_ids, name_of, naming, places_in
from autopu_optuna.tables.remarks import counted, listing
from autopu_optuna.tables.schema import Column, Derivation, Schema

MAX_NODES = 3_000_000
# Lines with such an end would join all their other ends.
_NO_IDS = pa.array(sorted(words.MISSING | {"-", "none"}))


def linked(rows: RowIds, source: Any, fitted: Derivation | None = None) -> Derived:
    """`source` is a path or a frame. A row without a link has NaN. New rows give `fitted`."""
    file, is_fit = name_of(source, "links"), fitted is None
    with naming("links", file):
        edges = read_edge_list(source, rows.options.for_other_files(), rows.ids, rows.name)
    ends = pa.concat_arrays([edges.sources, edges.targets]).dictionary_encode()
    check_ids("links", file, rows, ends.dictionary, is_fit=is_fit)
    network, unit = _network(edges, ends, rows.ids, fitted.unit if fitted else None)
    nodes = places_in(rows.ids, pa.array(network.names, pa.string()))
    if is_fit and not len(network.names):
        raise InputError(f"{option('links')}: {file!r} links no row to another id: leave it out.")
    rows.remarks.include(edges.table.remarks, file)
    if is_fit:
        size = f"{counted(network.links.nnz // 2, 'link')} among {len(network.names):,} ids"
        rows.remarks.note(f"{file!r} has {size}")
    elif (nodes < 0).any():
        unlinked = f"{(nodes < 0).sum():,} of {len(nodes):,}"
        rows.remarks.warn(f"Rows without a link in {file!r}: {unlinked}")
    column = Column("links", "links", derivation=Derivation("links", file=file, unit=unit))
    return Derived(column, np.where(nodes < 0, np.nan, references(nodes)), network)


def linked_as(schema: Schema, rows: RowIds, sources: Sequence[Any]) -> dict[str, Derived]:
    """By feature name, for new rows. The files go by their fitted names, or else by their order."""
    columns = [schema.columns[at] for at in schema.of_kind("links")]
    files = [column.derivation.file for column in columns if column.derivation]
    if len(sources) != len(files):
        raise InputError(
            f"The model was fitted with the links in {listing([*map(repr, files)])}: give "
            f"{option('links')} {counted(len(files), 'such file')}, with the new rows' links."
            if files
            else f"The model was fitted without links: leave out {option('links')}."
        )
    by_name = {name_of(source, "links"): source for source in sources}
    if sorted(by_name) == sorted(files):
        sources = [by_name[file] for file in files]
    pairs = zip(columns, sources, strict=True)
    return {column.name: linked(rows, source, column.derivation) for column, source in pairs}


def _network(
    edges: EdgeList, ends: pa.DictionaryArray, ids: pa.Array, unit: float | None
) -> tuple[Network, float]:
    """The same whatever the lines' order, direction and repeats.

    Its weights are divided by `unit`, or else by their largest. That divisor is returned too.
    """
    names, count = ends.dictionary, len(ends.dictionary)
    if count > MAX_NODES:
        raise InputError(
            f"{option('links')}: {count:,} ids are over the limit of {MAX_NODES:,}: keep fewer."
        )
    is_row = places_in(names, ids) >= 0
    is_id = is_row | (places_in(pc.utf8_lower(names), _NO_IDS) < 0)
    is_id &= pc.not_equal(names, "").to_numpy(zero_copy_only=False)
    low, high = np.sort(ends.indices.to_numpy().reshape(2, -1), axis=0)
    kept = (low != high) & (edges.weights > 0) & is_id[low] & is_id[high]
    pairs, weights = low[kept].astype(np.int64) * count + high[kept], edges.weights[kept]
    order = np.argsort(pairs)
    starts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
    weights = np.maximum.reduceat(weights[order], starts)  # A pair counts by its strongest line.
    half = csr_array((weights, np.divmod(pairs[order[starts]], count)), shape=(count, count))
    # What no path joins to a row has no effect. Title lines are of that kind.
    parts = connected_components(half, directed=False)[1]
    nodes = np.flatnonzero(np.isin(parts, parts[is_row]) & (np.bincount(parts)[parts] > 1))
    keys = text_hashes(names.take(nodes).to_pylist())
    nodes = nodes[np.argsort(keys)]
    half = half[nodes][:, nodes]
    unit = unit or float(half.data.max(initial=1e-300))
    half = (half / unit).astype(np.float32)
    links = csr_array(half + half.T)
    links.sort_indices()
    links.indices, links.indptr = links.indices.astype(np.int32), links.indptr.astype(np.int32)
    return Network(tuple(names.take(nodes).to_pylist()), np.sort(keys), links), unit
