import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import psycopg
import pytest
from websockets.exceptions import ConnectionClosed

from tests.cluster.clients import frames_until, listening, replies, turn_to, walk
from tests.cluster.rig import exit_status, terminate
from tests.processes import Customer
from tests.servers import until


@contextmanager
def without_redis(cluster):
    cluster.redis.close()
    try:
        yield
    finally:
        cluster.redis.start()


def check_drain(cluster, doorway, name):
    customer = walk(cluster.webs[0], name)
    draining = cluster.process(doorway.visitor(f"{name}-first"))
    draining.send(signal.SIGTERM)
    until(lambda: "draining" in draining.log.rpartition("worker is ready")[2])
    doorway.open(f"{name}-first")
    assert exit_status(draining) == 0
    doorway.open(f"{name}-second")
    assert replies(customer) == [f"Walked {name}"]
    first, second = doorway.at(name)
    assert first.pid != second.pid


def test_a_draining_worker_finishes_its_step_and_leaves_the_rest_to_another(cluster, doorway):
    check_drain(cluster, doorway, "drained")


def test_a_worker_drains_while_redis_is_down(cluster, doorway):
    with without_redis(cluster):
        check_drain(cluster, doorway, "brokerless")


def test_sockets_deliver_while_redis_is_down_and_stream_again_once_it_is_back(cluster, doorway):
    doorway.open("outage")
    customer = Customer(cluster.webs[0].url, "talker")

    def streams(socket):
        customer.say("outage-over").raise_for_status()
        return any(frame["type"] == "draft" for frame in frames_until(socket, role="assistant"))

    with listening(cluster.webs[1], customer) as old:
        with without_redis(cluster), listening(cluster.webs[0], customer) as new:
            customer.say("outage").raise_for_status()
            for socket in (old, new):
                assert frames_until(socket, role="assistant")[-1]["text"] == "Hello there"
        until(lambda: streams(old))


def test_requests_and_runs_do_not_wait_for_a_redis_that_answers_nothing(cluster, doorway):
    doorway.open("silent")
    pid = cluster.redis.client.info()["process_id"]
    os.kill(pid, signal.SIGSTOP)
    try:
        for n in range(4):
            assert replies(walk(cluster.webs[n % 2], f"silent{n}")) == [f"Walked silent{n}"]
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_rolling_restart_strands_nothing_and_repeats_no_step(cluster, doorway):
    doorway.open("rolling")
    customers = []
    for leaving, staying in (cluster.webs, cluster.webs[::-1]):
        customers += [walk(leaving, f"rolling{len(customers) + n:02}") for n in range(6)]
        worker = cluster.workers[cluster.webs.index(leaving)]
        assert terminate(worker) == 0
        terminate(leaving)
        worker.start(), leaving.start()
        customers += [walk(staying, f"rolling{len(customers) + n:02}") for n in range(2)]
        cluster.wait_until_ready()
    assert [replies(customer) for customer in customers] == [[f"Walked rolling{n:02}"] for n in range(16)]
    assert len(doorway.at("rolling")) == 32


def test_a_database_outage_gives_503_and_strands_nothing(cluster, doorway):
    web = cluster.webs[0]
    customers = [walk(web, f"crashed{n}") for n in range(6)]
    until(lambda: len(doorway.at("crashed")) == 4)
    fill_pool(cluster, cluster.webs[1])
    pages = ["/readyz", "/widget/walker/"]
    with ThreadPoolExecutor() as threads, listening(web, customers[0]) as socket:
        cluster.postgres.stop()
        try:
            doorway.open("crashed")
            socket.send("ping")
            asked = [threads.submit(httpx2.get, web.url + page, timeout=60) for page in pages]
            asked.append(threads.submit(customers[0].http.get, "/events", timeout=60))
            assert [answer.result().status_code for answer in asked] == [503] * 3
            assert httpx2.get(f"{web.url}/healthz").status_code == 200
            with pytest.raises(ConnectionClosed, match="1013"):
                frames_until(socket, type="pong")
        finally:
            cluster.postgres.start()
    for n, customer in enumerate(customers):
        turn_to(cluster.webs[1], customer)
        assert replies(customer) == [f"Walked crashed{n}"]


def fill_pool(cluster, web):
    """Leave a web process with many connections, all of which the outage will kill."""
    with ThreadPoolExecutor(10) as threads, psycopg.connect(cluster.variables["CONSTAL_DATABASE_URL"]) as blocker:
        blocker.execute("LOCK catalog_channel")
        for _ in range(10):
            threads.submit(httpx2.get, f"{web.url}/widget/walker/", timeout=60)
        until(lambda: cluster.query("SELECT count(*) >= 10 FROM pg_locks WHERE NOT granted")[0][0])
