from tests.cluster.clients import frames_until, listening
from tests.processes import Customer, constal


def test_processes_that_start_together_on_an_empty_database_migrate_it_once(cluster):
    assert cluster.query("SELECT DISTINCT count(*) FROM django_migrations GROUP BY app, name") == [(1,)]


def test_a_host_with_a_key_of_its_own_cannot_join_before_any_data_is_sealed(cluster):
    variables = cluster.variables | {"CONSTAL_DATABASE_URL": cluster.postgres.new_database(), "CONSTAL_KEY": ""}
    first, second = (constal(cluster.home(), "worker", "--capacity=0", **variables).stderr for _ in range(2))
    assert "--capacity must be at least 1" in first
    assert "there is no installation key" in second


def test_a_message_posted_to_one_web_process_streams_from_a_worker_to_a_socket_on_the_other(cluster, doorway):
    customer = Customer(cluster.webs[0].url, "talker")
    with listening(cluster.webs[1], customer) as socket:
        customer.say("streaming").raise_for_status()
        frames = frames_until(socket, type="draft")
        doorway.open("streaming")
        frames += frames_until(socket, type="message", role="assistant")
    assert [frame["text"] for frame in frames if frame["type"] == "draft"] == ["Hello", " there"]
    assert [frame["text"] for frame in frames if frame["type"] == "message"] == ["streaming", "Hello there"]
    assert cluster.process(doorway.visitor("streaming")) in cluster.workers
