"""For `make test-kafka-cluster`. It is not named test_*, since three JVMs are too heavy for every run."""

from kafka import KafkaAdminClient

from tests.services.test_faults import ITERATIONS, TASKS, Trap, assert_undisturbed
from tests.support import kafka


def test_a_leader_is_killed_during_a_build(project, deployment, model, tmp_path, monkeypatch):
    project.size(ITERATIONS, TASKS).set(model={"retry_seconds": 120, "price": {"input": 1, "output": 2}})
    brokers = kafka.cluster(tmp_path)
    for broker in brokers.values():
        deployment.callback(broker.launch().kill)
    monkeypatch.setenv("PREPING_TEST_KAFKA", servers := ",".join(each.ready().address for each in brokers.values()))
    trap = Trap("validator", 1).set(model)
    system = deployment.with_backends().start()
    system.begin()

    with trap:
        with KafkaAdminClient(bootstrap_servers=servers) as admin:
            # It leads the controllers, and like each broker some partitions of every topic.
            leader = admin.describe_metadata_quorum()["topics"][0]["partitions"][0]["leader_id"]
            [tasks] = admin.describe_topics([system.env["PREPING_KAFKA_PREFIX"] + "tasks"])
        assert leader in {each["leader_id"] for each in tasks["partitions"]}
        assert {len(each["replica_nodes"]) for each in tasks["partitions"]} == {3}
        brokers[leader].kill()

    assert_undisturbed(system)
    assert len(model.asked("validator")) == len(project.calls) == ITERATIONS * TASKS
