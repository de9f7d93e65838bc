"""Asks one cluster or all of them for an estimate, and prints what they say."""

import asyncio
from collections.abc import Sequence

from schedbus.bus.clusters import find_clusters
from schedbus.client import Client
from schedbus.model.errors import InputError, SchedbusError, UnavailableError, describe
from schedbus.model.estimates import Estimate, EstimateQuery
from schedbus.runtime.settings import Settings
from schedbus.workloads import Workload
from schedbus_cli.explain import explain, explain_fleet
from schedbus_cli.output import print_json, warn_if_stale


async def report(
    settings: Settings, workload: Workload, query: EstimateQuery, *, as_json: bool
) -> list[Estimate]:
    answer = await _ask(settings, settings.cluster_name, query, every_node=as_json)
    if as_json:
        print_json(answer)
    else:
        warn_if_stale(answer.stale, answer.as_of)
        print(explain(workload, answer))
    return [answer]


async def report_fleet(
    settings: Settings, workload: Workload, query: EstimateQuery, *, as_json: bool
) -> list[Estimate]:
    async with Client(settings) as client:
        clusters = await find_clusters(client.bus)
    answers, failures = await _ask_each(settings, clusters, query, every_node=as_json)
    unanswered = {name: describe(error) for name, error in failures.items()}
    if not answers:
        if failures and all(isinstance(each, InputError) for each in failures.values()):
            raise failures[clusters[0]]
        causes = "; ".join(f"{name}: {why}" for name, why in unanswered.items())
        raise UnavailableError(f"no cluster answered: {causes or 'the bus has none'}")
    items = list(answers.values())
    if not as_json:
        print(explain_fleet(workload, answers, unanswered))
        return items
    times = [each.as_of for each in items if each.as_of]
    print_json(
        {
            "replicas": sum(each.replicas for each in items),
            "fits": any(each.fits for each in items),
            "exact": not unanswered and all(each.exact for each in items),
            "items": items,
            "unanswered": unanswered,
            "asOf": min(times) if len(times) == len(items) else None,
            "stale": any(each.stale for each in items),
        }
    )
    return items


async def _ask_each(
    settings: Settings, clusters: Sequence[str], query: EstimateQuery, *, every_node: bool
) -> tuple[dict[str, Estimate], dict[str, SchedbusError]]:
    asking = (_ask(settings, name, query, every_node=every_node) for name in clusters)
    answers, failures = {}, {}
    outcomes = await asyncio.gather(*asking, return_exceptions=True)
    for name, outcome in zip(clusters, outcomes, strict=True):
        if isinstance(outcome, Estimate):
            answers[name] = outcome
        elif isinstance(outcome, SchedbusError):
            failures[name] = outcome
        else:
            raise outcome
    return answers, failures


async def _ask(
    settings: Settings, cluster: str, query: EstimateQuery, *, every_node: bool
) -> Estimate:
    async with Client(settings, cluster_name=cluster) as client:
        return await client.estimate(query, every_node=every_node)
