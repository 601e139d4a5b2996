"""Putting things into groups: by a key, or by all that ties them together."""

from collections.abc import Callable, Collection, Hashable, Iterable
from typing import TypeVar

import numpy as np
from scipy import sparse

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def by_key(items: Iterable[Item], key_of: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return the items of each key. Keys and items keep the order in which they come."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key_of(item), []).append(item)
    return groups


def tied_groups(
    ties: Collection[tuple[str, Hashable]], names: Collection[tuple[str, str]] = ()
) -> dict[str, str]:
    """Return the group of each member. Members that share a tie, even through others, are one.

    Args:
        ties: each member with anything that it may share, such as a fingerprint of its audio.
        names: further ties. A group is called by the first of these, or else by its first member.
    """
    pairs = [*names, *ties]
    members = sorted({member for member, _ in pairs})
    node: dict[Hashable, int] = {member: at for at, member in enumerate(members)}
    edges = [(node[member], node.setdefault((tie,), len(node))) for member, tie in pairs]
    ends = np.array(edges, int).reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(edges), bool), tuple(ends)), shape=(len(node), len(node)))
    component = sparse.csgraph.connected_components(graph, directed=False)[1].tolist()
    name_of: dict[int, str] = {}
    for member, name in [*sorted(names, key=lambda pair: pair[1]), *((m, m) for m in members)]:
        name_of.setdefault(component[node[member]], name)
    return {member: name_of[component[node[member]]] for member in members}
