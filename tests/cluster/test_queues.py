import time

from tests.cluster.clients import replies, walk
from tests.servers import until

SEVERAL_POLLS = 0.8


def test_a_queues_concurrency_holds_across_workers(cluster, doorway):
    customers = [walk(cluster.webs[n % 2], f"narrow{n}", "narrow") for n in range(8)]
    until(lambda: len(doorway.at("narrow")) >= 3)
    time.sleep(SEVERAL_POLLS)
    assert len({visit.pid for visit in doorway.at("narrow")}) == 2
    doorway.open("narrow")
    assert [replies(customer) for customer in customers] == [[f"Walked narrow{n}"] for n in range(8)]
    assert max(1 + sum(door.startswith("narrow") for door in visit.company) for visit in doorway.at("narrow")) == 3


def test_a_queues_rate_holds_across_workers(cluster, doorway):
    customers = [walk(cluster.webs[n % 2], f"paced{n}", "paced") for n in range(5)]
    until(lambda: len(doorway.at("paced")) >= 3)
    assert len({visit.pid for visit in doorway.at("paced")}) == 2
    doorway.open("paced")
    until(lambda: len(doorway.at("paced")) >= 6)
    time.sleep(SEVERAL_POLLS)
    assert len(doorway.at("paced")) == 6
    cluster.apply("queues.paced = { rate = 3, period = 0.5 }")
    assert [replies(customer) for customer in customers] == [[f"Walked paced{n}"] for n in range(5)]


def test_only_the_worker_named_for_a_queue_takes_its_runs_and_hints_wake_it(cluster, doorway):
    doorway.open("side")
    waiting = walk(cluster.webs[0], "side-early", "side")
    assert replies(walk(cluster.webs[0], "side-default"))
    assert not doorway.at("side-early")

    worker = cluster.add_worker("--queue=side", NEVER_POLL="1")
    try:
        assert replies(waiting)
        assert doorway.visitor("side-early") == worker.process.pid
        cluster.redis.client.flushall()
        until(lambda: _subscribed_workers(cluster) == 3)
        for n in range(4):
            assert replies(walk(cluster.webs[n % 2], f"side-hinted{n}", "side"))
    finally:
        cluster.workers.pop().kill()


def _subscribed_workers(cluster):
    return sum(client["psub"] != "0" for client in cluster.redis.client.client_list())
