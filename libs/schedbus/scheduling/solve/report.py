"""Turns each row's count and reason into what an answer says of the nodes."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

import numpy as np

from schedbus.model.estimates import Estimate, EstimateQuery, NodeReason
from schedbus.scheduling.capacity import Reason
from schedbus.scheduling.solve.sets import Sets
from schedbus.scheduling.state.nodes import Ints

_MAX_REASONS = 50


def describe_nodes(
    answer: Estimate, query: EstimateQuery, names: Sequence[str], sets: Sets
) -> None:
    """Fill in the reasons, and one page of the nodes."""
    reasons, causes = sets.obstacles.reasons, sets.obstacles.causes
    takes = sets.pods > 0
    found = _node_reasons(reasons, 2 * causes + takes)
    answer.reasons = found[: 2 * _MAX_REASONS]
    answer.limited_by = _by_phrase(each for each in found if not each.excluded)
    answer.excluded = _by_phrase(each for each in found if each.excluded)

    start = bisect_right(names, query.after)
    rows = takes[start:].nonzero()[0]
    page = start + rows[: query.limit]
    listed = list(map(names.__getitem__, page.tolist()))
    limits = [reason.limit or reason.refusal for reason in reasons]
    answer.nodes = dict(zip(listed, sets.pods[page].tolist(), strict=True))
    if len(answer.limited_by) == 1:
        answer.node_limits = dict.fromkeys(answer.nodes, next(iter(answer.limited_by)))
    else:
        phrases = map(limits.__getitem__, causes[page].tolist())
        answer.node_limits = dict(zip(listed, phrases, strict=True))
    answer.next = listed[-1] if listed and len(rows) > len(page) else None


def _node_reasons(reasons: Sequence[Reason], groups: Ints) -> list[NodeReason]:
    """`groups` has twice each row's cause, and one more if the row takes pods."""
    found = []
    for group, size in enumerate(np.bincount(groups).tolist()):
        if not size:
            continue
        reason, excluded = reasons[group // 2], not group % 2
        each = NodeReason(
            rule=reason.rule,
            code=reason.code,
            message=reason.refusal if excluded else reason.limit or reason.refusal,
            nodes=size,
            excluded=excluded,
            curable=reason.curable,
        )
        if reason.free is not None:
            each.resource, each.requested = reason.resource, reason.requested
            each.free, each.most_free = total_and_most(reason.free.compress(groups == group))
        found.append(each)
    return sorted(found, key=lambda each: (-each.nodes, each.message, each.code))


def total_and_most(amounts: Ints) -> tuple[int, int]:
    most = int(amounts.max())
    overflows = most * len(amounts) >= 2**63
    return sum(amounts.tolist()) if overflows else int(amounts.sum()), most


def _by_phrase(reasons: Iterable[NodeReason]) -> dict[str, int]:
    """The commonest first."""
    totals: dict[str, int] = {}
    for each in reasons:
        totals[each.message] = totals.get(each.message, 0) + each.nodes
    ranked = sorted(totals.items(), key=lambda item: (-item[1], item[0]))
    rest = sum(size for _, size in ranked[_MAX_REASONS:])
    return dict(ranked[:_MAX_REASONS]) | ({"other reasons": rest} if rest else {})
