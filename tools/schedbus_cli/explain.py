"""An estimate in words. No I/O."""

from collections.abc import Iterator, Mapping

from schedbus.model.estimates import Estimate
from schedbus.model.quantity import NANO, Amounts, format_amount, format_nanos, is_bytes
from schedbus.workloads import Workload
from schedbus_cli.output import amount, plain, table
from schedbus_cli.verdict import MAX_NAMED, all_ignored, headline, some


def explain(workload: Workload, answer: Estimate) -> str:
    """The verdict first, then its reasons."""
    opening = [
        headline(workload, [answer]),
        *_growth_lines(answer),
        *_workload_lines(workload, answer.request),
        *_refusal_lines(workload, answer),
        *_quota_lines(workload, answer),
        *_queue_lines(answer),
        *_shortfall_lines(workload, answer),
        *_preemption_lines(answer),
    ]
    paragraphs = [
        "\n".join(map(plain, opening)),
        _victims(answer),
        _nodes(answer),
        _tally("WHY THEY TAKE NONE", answer.excluded),
        "" if answer.limited_by or answer.excluded else "No node was found to try.",
        _remarks([answer]),
    ]
    return "\n\n".join(filter(None, paragraphs))


def explain_fleet(
    workload: Workload,
    answers: Mapping[str, Estimate],
    unanswered: Mapping[str, str],
) -> str:
    """One line for each cluster. At least one has answered."""
    every = list(answers.values())
    total = headline(workload, every)
    reach = f"{len(answers)} of {some(len(answers) + len(unanswered), 'cluster')} answered."
    opening = [f"{total} {reach}", *_workload_lines(workload, every[0].request)]
    rows = [
        (name, each.replicas, _certainty(each), _main_limit(each)) for name, each in answers.items()
    ]
    paragraphs = [
        "\n".join(map(plain, opening)),
        table(("CLUSTER", "SETS" if workload.together else "PODS", "EXACT", "MAIN LIMIT"), rows),
        table(("DID NOT ANSWER", "WHY"), unanswered.items()) if unanswered else "",
        _remarks(every),
    ]
    return "\n\n".join(filter(None, paragraphs))


def _workload_lines(workload: Workload, request: Amounts) -> Iterator[str]:
    asks = _amounts(request)
    parts = workload.components
    homes = ", ".join(dict.fromkeys(each.namespace for each in parts))
    if workload.together:
        sizes = (f"{1 if each.replicas is None else each.replicas} x {each.name}" for each in parts)
        yield f"A set is {' + '.join(sizes)}, in namespace {homes}."
        yield f"Each set requests {asks or 'nothing'}."
    else:
        name = parts[0].name
        whose = name and f" {'like' if name.startswith('pod/') else 'of'} {name}"
        yield f"Each pod{whose}, in namespace {homes}, requests {asks or 'nothing'}."
    if workload.ready is not None:
        wanted = sum(each.replicas or 0 for each in parts)
        state = f"wants {wanted} and has {workload.ready}" if wanted else f"has {workload.ready}"
        yield f"It {state} ready. The count comes on top of the pods that have a node."


def _growth_lines(answer: Estimate) -> Iterator[str]:
    if (growth := answer.growth) is None:
        return
    like, caveat = f"like {growth.node}", "" if growth.exact else " (not exact)"
    if answer.nodes_needed is None:
        yield f"No number of nodes {like} would do{caveat}: {growth.reason}."
    elif answer.nodes_needed:
        yield f"It would fit with {some(answer.nodes_needed, 'more node')} {like}{caveat}."
    else:
        yield f"It needs no more nodes{caveat}."


def _refusal_lines(workload: Workload, answer: Estimate) -> Iterator[str]:
    if (refusal := answer.refusal) is None:
        return
    whose = f" of {refusal.pods}" if workload.together else ""
    culprit = f" ({refusal.kind} {refusal.name})" if refusal.name else ""
    words = (each.server_says for each in workload.parts if each.component.refusal == refusal)
    reason = next(words, "")[:2000] or refusal.reason
    yield f"The API server would refuse the pods{whose}{culprit}: {reason.rstrip('.')}."


def _shortfall_lines(workload: Workload, answer: Estimate) -> Iterator[str]:
    short = answer.shortfall
    if short is None or answer.refusal or workload.ready is not None or not answer.wanted:
        return
    names = " + ".join(f"{pods} x {name}" for name, pods in short.components.items())
    left_out = names if workload.together else some(short.pods, "pod")
    yield f"Left out: {left_out}, asking in all for {_amounts(short.request) or 'nothing'}."


def _preemption_lines(answer: Estimate) -> Iterator[str]:
    count, preemption = answer.with_preemption or 0, answer.preemption
    if preemption and count > answer.replicas:
        bound = "" if preemption.exact else "Up to "
        yield f"{bound}{count} would fit if lower priorities gave way."


def _victims(answer: Estimate) -> str:
    rows = [
        (f"{each.namespace}/{each.name}", each.node, each.priority, each.budget or "-")
        for each in (answer.preemption.victims if answer.preemption else ())
    ]
    return table(("LIKELY EVICTED", "NODE", "PRIORITY", "BREAKS BUDGET"), rows) if rows else ""


def _quota_lines(workload: Workload, answer: Estimate) -> Iterator[str]:
    if (quota := answer.quota) is None:
        return
    line = f"{quota.resource}: {quota.reason}"
    if quota.replicas < answer.fit_on_nodes:
        room = f"The nodes have room for {answer.fit_on_nodes}"
        yield f"{room}, but the quota {quota.name} admits {quota.replicas} ({line})."
        if workload.waiting:
            yield "This pod has been admitted already, so the quota is not why it waits."
    else:
        yield f"The quota {quota.name} admits {quota.replicas} ({line})."


def _queue_lines(answer: Estimate) -> Iterator[str]:
    if (queue := answer.queue) is None:
        return
    line = f"{queue.resource}: {queue.reason}" if queue.resource else queue.reason
    admits = f"{queue.system.title()}'s queue {queue.name} admits {queue.replicas} ({line})."
    is_tighter = queue.replicas < answer.fit_on_nodes
    yield f"The nodes have room for {answer.fit_on_nodes}, but {admits}" if is_tighter else admits
    if queue.assumed and queue.assumed not in answer.inexact:
        yield f"{queue.assumed}."


def _nodes(answer: Estimate) -> str:
    if not answer.nodes:
        return ""
    rows = [(name, count, answer.node_limits.get(name, "")) for name, count in answer.nodes.items()]
    listed = table(("NODE", "PODS", "LIMITED BY"), rows)
    if (more := sum(answer.limited_by.values()) - len(rows)) <= 0:
        return listed
    summary = _tally("LIMITED BY", answer.limited_by)
    return f"{listed}\n... and {some(more, 'more node')}; -o json lists them all.\n\n{summary}"


def _tally(title: str, counts: Mapping[str, int]) -> str:
    rows = [(count, reason) for reason, count in counts.items()]
    return table(("NODES", title), rows) if rows else ""


def _remarks(answers: list[Estimate]) -> str:
    lines = sorted({f"Not exact: {text}." for each in answers for text in each.inexact})
    lines += sorted({f"Warning: {text}." for each in answers for text in each.warnings})
    if len(ignored := all_ignored(answers)) > MAX_NAMED:
        lines.append(f"Not modelled: {'; '.join(ignored)}.")
    return "\n".join(map(plain, lines))


def _certainty(answer: Estimate) -> str:
    return "STALE" if answer.stale else "yes" if answer.exact else "no"


def _main_limit(answer: Estimate) -> str:
    if answer.refusal:
        return f"refused: {answer.refusal.reason}"
    if (queue := answer.queue) and answer.replicas == queue.replicas < answer.fit_on_nodes:
        return f"queue {queue.name}: {queue.resource or queue.reason}"
    if answer.quota and answer.quota.replicas < answer.fit_on_nodes:
        return f"quota {answer.quota.name}: {answer.quota.resource}"
    return next(iter(answer.limited_by or answer.excluded), "no nodes")


def _amounts(request: Amounts) -> str:
    return ", ".join(f"{name} {_amount(name, value)}" for name, value in sorted(request.items()))


def _amount(resource: str, value: int) -> str:
    """As its author wrote it where that is short, such as 1500m or 500M. Else rounded."""
    exact = format_amount(resource, value)
    if is_bytes(resource):
        exact = min(exact, format_nanos(value * NANO), key=len)
    elif resource != "cpu":
        return str(value)
    return exact if len(exact) <= 7 else amount(resource, value)
