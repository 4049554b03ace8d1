"""A process that stops while it holds a session's lock."""

import signal
from concurrent.futures import ThreadPoolExecutor

from tests.cluster.clients import replies, turn_to, walk
from tests.cluster.rig import terminate
from tests.processes import Customer


def test_a_worker_frozen_inside_a_transaction_loses_its_locks_and_its_run(cluster, doorway):
    doorway.open("freeze")
    customer = walk(cluster.webs[0], "freeze-assistant")
    frozen = cluster.frozen("freeze-assistant")
    customer.next("message", role="assistant")
    frozen.send(signal.SIGCONT)
    assert terminate(frozen) == 0
    assert [event["text"] for event in customer.events()] == ["freeze-assistant", "Walked freeze-assistant"]


def test_a_web_process_frozen_inside_a_transaction_loses_its_locks_and_acknowledges_nothing(cluster, doorway):
    doorway.open("freeze")
    customer = Customer(cluster.webs[0].url, "walker")
    customer.http.timeout = 60
    with ThreadPoolExecutor() as threads:
        stalled = threads.submit(customer.say, "freeze-customer", "event")
        frozen = cluster.frozen("freeze-customer")
        try:
            turn_to(cluster.webs[1], customer)
            assert customer.say("freeze-customer", "event").status_code == 202
        finally:
            frozen.send(signal.SIGCONT)
        assert stalled.result().status_code == 503
    assert replies(customer) == ["Walked freeze-customer"]
