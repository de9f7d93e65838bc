"""Asks one cluster or all of them for an estimate, and prints what they say."""

from schedbus.client import Client
from schedbus.model.estimates import Estimate, EstimateQuery
from schedbus.runtime.settings import Settings
from schedbus.workloads import Workload
from schedbus_cli.clusters import ask_every_cluster
from schedbus_cli.explain import explain, explain_fleet
from schedbus_cli.output import DATA_FORMS, name_cluster, print_data, staleness, warn


async def report(
    settings: Settings, workload: Workload, query: EstimateQuery, output: str
) -> list[Estimate]:
    async with Client(settings) as client:
        answer = await client.estimate(query, every_node=output != "table")
    if output in DATA_FORMS:
        print_data(answer, output)
    else:
        warn(*staleness(answer.stale, answer.as_of))
        name_cluster(settings.cluster_name)
        print(explain(workload, answer))
    return [answer]


async def report_fleet(
    settings: Settings, workload: Workload, query: EstimateQuery, output: str
) -> list[Estimate]:
    answers, unanswered = await ask_every_cluster(
        settings, lambda client: client.estimate(query, every_node=output != "table")
    )
    items = list(answers.values())
    if output not in DATA_FORMS:
        print(explain_fleet(workload, answers, unanswered))
        return items
    times = [each.as_of for each in items if each.as_of]
    print_data(
        {
            "replicas": sum(each.replicas for each in items),
            "fits": any(each.fits for each in items),
            "exact": not unanswered and all(each.exact for each in items),
            "items": items,
            "unanswered": unanswered,
            "asOf": min(times) if len(times) == len(items) else None,
            "stale": any(each.stale for each in items),
        },
        output,
    )
    return items
