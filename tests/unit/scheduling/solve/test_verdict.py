import itertools
import random
from functools import cache

import pytest
from msgspec.structs import replace

from schedbus.model.errors import InputError
from schedbus.model.estimates import ExclusiveGroups, Gang, Shortfall
from schedbus.scheduling.solve.exclusive import FIRST_OF_GROUP
from tests.support.clusters import GPU, HOST, apart, ask, component, resident, term
from tests.support.objects import node, resourcequota


def pods(name, replicas, *, cpu="1", options=None, **fields):
    return replace(component(name, replicas, cpu=cpu, **options or {}), **fields)


def room_for(count):
    return [node("a", cpu=str(count))]


@pytest.mark.parametrize(
    ("replicas", "room", "fits"),
    [(None, 1, True), (None, 0, False), (3, 3, True), (3, 2, False), (0, 0, True)],
)
def test_a_workload_fits_if_all_that_it_wants_does_and_else_one_pod(replicas, room, fits):
    answer = ask(room_for(room), pods("web", replicas))
    assert (answer.fits, answer.sure, answer.shortfall is None) == (fits, fits, fits)


def test_the_shortfall_names_the_pods_that_are_left_out():
    answer = ask(room_for(4), pods("master", 1), pods("worker", 4, cpu="1500m"), together=True)
    missing = Shortfall(needed=5, pods=2, components={"worker": 2}, request={"cpu": 3000})
    assert (answer.fits, answer.shortfall) == (False, missing)


@pytest.mark.parametrize(("sets", "short"), [(2, None), (3, 2)])
def test_several_sets_may_be_wanted(sets, short):
    answer = ask(room_for(5), pods("a", 1), pods("b", 1), together=True, wanted_sets=sets)
    assert (answer.wanted, answer.shortfall and answer.shortfall.pods) == (sets, short)


def gang(minimum, master, workers):
    whole = Gang(minimum=minimum)
    return pods("master", 1, minimum=master, gang=whole), pods(
        "worker", 4, minimum=workers, gang=whole
    )


@pytest.mark.parametrize(
    ("members", "room", "missing"),
    [
        pytest.param(gang(3, 1, 2), 3, None, id="each task has its minimum"),
        pytest.param(gang(3, 1, 2), 2, {"worker": 1}, id="one task lacks it"),
        pytest.param(gang(4, 1, 2), 4, None, id="any task makes up the rest"),
        pytest.param(gang(4, 1, 2), 3, {"worker": 1}, id="the gang lacks it"),
        pytest.param(gang(2, 0, 0), 2, None, id="only the total counts"),
    ],
)
def test_a_gang_starts_at_its_minimum(members, room, missing):
    answer = ask(room_for(room), *members, together=True)
    assert (answer.replicas, answer.minimum) == (0, members[0].gang.minimum)
    assert (answer.shortfall and answer.shortfall.components) == missing
    assert answer.fits == answer.sure == (missing is None)


@pytest.mark.parametrize(("admitted", "fits"), [(3, True), (2, False)])
def test_a_quota_holds_a_gang_to_its_minimum_and_not_to_its_size(admitted, fits):
    quota = resourcequota("q", {"pods": str(admitted)}, used={"pods": "0"})
    assert ask([*room_for(9), quota], *gang(3, 1, 2), together=True).fits == fits
    assert ask([*room_for(9), quota], pods("web", 9, minimum=3)).fits == fits


@pytest.mark.parametrize(
    ("launcher", "sure"),
    [
        pytest.param("4", True, id="the launcher fits beside a worker"),
        pytest.param("5", False, id="the launcher may take a worker's node"),
    ],
)
def test_a_job_that_needs_every_gpu_is_sure_only_if_nothing_can_take_one(launcher, sure):
    cluster = [node("cpu", cpu="8"), *(node(n, cpu="16", extended={GPU: "8"}) for n in "gh")]
    workers = pods("worker", 2, cpu="12", options={"extended": {GPU: "8"}})
    answer = ask(cluster, pods("launcher", 1, cpu=launcher), workers, together=True)
    assert (answer.fits, answer.exact, answer.sure) == (True, False, sure)


def test_rules_between_the_pods_leave_it_unsure():
    workers = pods("worker", 1, options={"affinity": apart(term(HOST, "master"))})
    answer = ask([node("a"), node("b")], pods("master", 1), workers, together=True)
    assert (answer.fits, answer.sure) == (True, False)


def never_stuck(free, sizes):
    @cache
    def search(free, left):
        for at in range(len(left)):
            rest = left[:at] + left[at + 1 :]
            rows = [row for row, room in enumerate(free) if room >= left[at]]
            after = (tuple(n - left[at] * (i == row) for i, n in enumerate(free)) for row in rows)
            if not rows or not all(search(each, rest) for each in after):
                return False
        return True

    return search(tuple(free), tuple(sizes))


def test_what_is_sure_fits_in_every_order_and_on_every_choice_of_nodes():
    chance, outcomes = random.Random(0), []
    for _ in range(300):
        free = [chance.randint(2, 9) for _ in range(chance.randint(2, 3))]
        sets = [(chance.randint(1, 4), chance.randint(1, 2)) for _ in range(chance.randint(2, 3))]
        cluster = [node(f"n{i}", cpu=str(cpu)) for i, cpu in enumerate(free)]
        asked = [pods(f"p{i}", n, cpu=str(cpu)) for i, (cpu, n) in enumerate(sets)]
        sizes = itertools.chain.from_iterable([cpu] * n for cpu, n in sets)
        outcomes.append((ask(cluster, *asked, together=True).sure, never_stuck(free, sizes)))
    assert (True, False) not in outcomes
    assert outcomes.count((True, True)) > 2 * outcomes.count((False, True))


def pools(*sizes):
    """Nodes of 4 cpus."""
    return [
        node(f"p{pool}-{index}", cpu="4", labels={"pool": f"p{pool}"})
        for pool, size in enumerate(sizes)
        for index in range(size)
    ]


def groups(count=1):
    return ExclusiveGroups(topology_key="pool", count=count)


@pytest.mark.parametrize(
    ("cluster", "replicas", "count", "sets", "inexact"),
    [
        pytest.param(pools(2, 2), 2, 1, 2, [], id="a pool takes one group"),
        pytest.param(pools(2, 2, 2), 4, 2, 1, [], id="a set takes a pool for each group"),
        pytest.param(pools(1, 1), 5, 1, 0, [], id="a group never spans pools"),
        pytest.param(pools(1, 2), 5, 1, 1, [FIRST_OF_GROUP], id="a small pool is a risk"),
        pytest.param([node("bare")], 1, 1, 0, [], id="a node needs the label"),
    ],
)
def test_exclusive_groups(cluster, replicas, count, sets, inexact):
    answer = ask(cluster, pods("job", replicas, exclusive=groups(count)), together=True)
    assert (answer.replicas, answer.inexact, answer.fits) == (sets, inexact, sets > 0)
    assert {each.rule for each in answer.reasons} <= {"exclusive", "resources"}


def test_a_leader_and_its_workers_share_their_domain():
    members = pods("leader", 2, exclusive=groups(2)), pods("worker", 8, exclusive=groups(2))
    answer = ask(pools(1, 2, 2), *members, together=True)
    assert answer.nodes == {"p1-0": 4, "p1-1": 1, "p2-0": 4, "p2-1": 1}
    short = ask(pools(1, 2), *members, together=True).shortfall
    assert short.components == {"leader": 1, "worker": 4}


def test_groups_that_make_no_sense_are_refused():
    with pytest.raises(InputError, match="job: replicas must divide"):
        ask(pools(1), pods("job", 3, exclusive=groups(2)), together=True)
    with pytest.raises(InputError, match="set `together`"):
        ask(pools(1), pods("job", 3, exclusive=groups()))


def test_a_node_that_has_a_daemons_pod_gets_no_other():
    def owned(name, on, uid):
        built = resident(name, on, labels={"app": "w"})
        built["metadata"]["ownerReferences"] = [{"uid": uid, "controller": True}] if uid else []
        return built

    cluster = [*map(node, "abc"), owned("w1", "a", "u"), owned("w2", "b", ""), owned("x", "c", "x")]
    answer = ask(cluster, pods("w", None, one_per_node=True, owner_uid="u"))
    assert (answer.nodes, answer.excluded) == ({"c": 1}, {"already has its pod": 2})
