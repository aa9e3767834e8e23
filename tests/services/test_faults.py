"""A run ends with the same bullets and counts, whatever breaks in the middle of it."""

import random
import signal
import threading

import pytest
from kafka import KafkaConsumer, KafkaProducer

from preping import v1
from tests.support import kafka
from tests.support.deployment import SERVICES
from tests.support.processes import eventually
from tests.support.scripted_model import Http, topic

ITERATIONS, TASKS = 6, 4
TOPICS = ("triggers", "tasks", "trajectories", "verdicts")


class Trap:
    """Holds one model request, so that a fault lands while that work is in progress."""

    def __init__(self, role, seed=0):
        self.request, self._released, self._lock = None, threading.Event(), threading.Lock()
        self._role, self._skips = role, random.Random(seed).randrange(3) if role in ("solver", "validator") else 0

    def set(self, model):
        model.before = self._hold
        return self

    def _hold(self, request):
        with self._lock:
            self._skips -= request.role == self._role
            caught = self._skips < 0 and self.request is None
            self.request = request if caught else self.request
        if caught:
            self._released.wait(120)

    def __enter__(self):
        eventually(lambda: self.request)
        return self

    def __exit__(self, *_):
        self._released.set()


@pytest.fixture
def unstarted(project, deployment):
    project.size(ITERATIONS, TASKS).set(model={"retry_seconds": 120, "price": {"input": 1, "output": 2}})
    return deployment


@pytest.fixture
def system(unstarted):
    return unstarted.with_backends()


def assert_undisturbed(system, iterations=ITERATIONS):
    built, tasks = system.finish(), iterations * TASKS
    assert built.contents == [f"Spell {topic(number)} in lower case." for number in range(tasks) if number % 4 != 3]
    assert built.fates == {"solved": tasks * 3 // 4, "infeasible": tasks // 4}
    assert (built.run.totals.trajectories, built.run.version) == (tasks, 1)
    assert all(len(bullet.sources) == 1 for bullet in built.bullets)
    assert system.metric("memory-store", "preping_tasks_total") == tasks
    assert system.metric("memory-store", "preping_cost_dollars_total") == pytest.approx(
        sum(line.cost for line in built.run.totals.usage)
    )
    return built


def test_an_undisturbed_run_from_the_command_line(system, project, model):
    project.cli("build", env=system.start().client_env)

    built = assert_undisturbed(system)
    assert system.metric("memory-store", "preping_model_requests_total") == len(model.requests)
    assert system.metric("memory-store", "preping_tokens_total", kind="cached") == 400 * len(model.requests)
    assert system.metric("solver", "preping_stage_seconds_count", stage="solve") == ITERATIONS * TASKS
    assert {line["task"] for line in system.logs("validator") if "task" in line} == {
        each.task.id for each in built.outcomes
    }
    assert built.contents[0] in project.cli("show", "toy", env=system.client_env).stdout
    assert "has its own model settings" in project.error("build", "--model", "other", env=system.client_env)


def test_kill_9_of_each_service(system, model):
    order = random.Random(1).sample(SERVICES, len(SERVICES))
    traps = [Trap("solver" if service == "memory-store" else service, seed) for seed, service in enumerate(order)]
    traps[0].set(model)
    system.start().begin()
    for service, trap, following in zip(order, traps, [*traps[1:], Trap("nobody")], strict=True):
        with trap:
            system[service].kill()
            following.set(model)
        system[service].start()

    assert_undisturbed(system)


def test_every_message_twice_with_two_replicas_of_everything(system, model):
    system.start(*SERVICES * 2)
    eventually(lambda: all(system.has_logged(name, "connected to Kafka") for name in SERVICES))
    names = [system.env["PREPING_KAFKA_PREFIX"] + name for name in TOPICS]
    servers, over, copies = system.env["PREPING_KAFKA"], threading.Event(), []

    def repeat():
        with (
            KafkaConsumer(*names, bootstrap_servers=servers, auto_offset_reset="earliest") as consumer,
            KafkaProducer(bootstrap_servers=servers) as producer,
        ):
            while not over.is_set():
                for record in (
                    record for batch in consumer.poll(100).values() for record in batch if not record.headers
                ):
                    producer.send(record.topic, record.value, headers=[("copy", b"1")])
                    copies.append((record.topic, v1.Key.FromString(record.value).stage))

    (repeater := threading.Thread(target=repeat)).start()
    try:
        system.begin()
        assert_undisturbed(system)
    finally:
        over.set()
        repeater.join()
    assert len(copies) > 3 * ITERATIONS * TASKS
    passed_on_by_the_solver = copies.count((names[TOPICS.index("trajectories")], v1.STAGE_SOLVE))
    assert 0 < passed_on_by_the_solver < 1.5 * ITERATIONS * TASKS
    assert len(model.asked("validator")) == len(system.project.calls) == ITERATIONS * TASKS


def test_the_broker_restarts_with_its_data_and_then_without(unstarted, model, tmp_path):
    system = unstarted.with_backends(broker=kafka.Broker(tmp_path / "kafka"))
    first, second = Trap("validator", 1).set(model), Trap("curator")
    system.start().begin()
    with first:
        system.broker.kill()
        second.set(model)
    system.broker.start()
    with second:
        assert [line["event"] for line in system.logs("solver")].count("connected to Kafka") == 1
        system.broker.kill().lose_data()
    system.broker.start()

    assert_undisturbed(system)
    assert [line["event"] for line in system.logs("solver")].count("connected to Kafka") == 2
    assert len(model.asked("validator")) == len(system.project.calls) == ITERATIONS * TASKS


def test_redis_restarts_and_the_model_goes_down(system, model):
    trap = Trap("reflector", 2).set(model)
    system.start().begin()
    with trap:
        system.redis.kill()
    eventually(lambda: system.metric("memory-store", "preping_storage_up") == 0)
    refused = []
    model.before = lambda request: refused.append(request) or Http(503)
    system.redis.start()
    eventually(lambda: len(refused) >= 6)
    model.before = lambda _: None

    assert_undisturbed(system)


def test_a_stalled_replica_wakes_after_its_lease_has_passed_on(system, project, model):
    project.size(2, TASKS)
    system.start().begin()
    with Trap("curator", 0).set(model) as trap:
        (stalled := system["curator"].process).send_signal(signal.SIGSTOP)
    system.start("curator")
    eventually(lambda: any("-2-" in request.tasks[0] for request in model.asked("solver")))
    stalled.send_signal(signal.SIGCONT)

    assert_undisturbed(system, iterations=2)
    assert sum(trap.request.tasks[0] in request.tasks for request in model.asked("curator")) == 2


def test_a_malformed_message_blocks_nothing_and_sigterm_drains(system, project, model):
    project.size(2, TASKS)
    system.start()
    eventually(lambda: system.has_logged("solver", "connected to Kafka"))
    servers, prefix = system.env["PREPING_KAFKA"], system.env["PREPING_KAFKA_PREFIX"]
    bad = {b"\xff\xff\xff", v1.Key(run_id="nobody", iteration=1, task=1, stage=v1.STAGE_SOLVE).SerializeToString()}
    with KafkaProducer(bootstrap_servers=servers) as producer:
        for value in bad:
            producer.send(f"{prefix}tasks", value).get(30)
    system.begin()

    with Trap("solver", 0).set(model):
        system["solver"].process.terminate()
        eventually(lambda: system.has_logged("solver", "draining"))
    assert system["solver"].process.wait(60) == 0
    system["solver"].start()

    assert_undisturbed(system, iterations=2)
    assert len(model.asked("solver")) == 2 * 2 * TASKS
    with KafkaConsumer(f"{prefix}dead-letters", bootstrap_servers=servers, auto_offset_reset="earliest") as letters:
        buried = set()
        eventually(
            lambda: buried.update(each.value for batch in letters.poll(200).values() for each in batch) or buried == bad
        )
