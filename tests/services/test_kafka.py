"""What the bus must do on Apache Kafka, beyond the contract in test_seams.py."""

import asyncio
import os
import threading
from contextlib import suppress

import pytest
from cryptography.hazmat.primitives import serialization
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.coordinator.consumer import ConsumerCoordinator
from kafka.net.manager import KafkaConnectionManager
from kafka.protocol.metadata import MetadataRequest
from prometheus_client import REGISTRY
from structlog.testing import capture_logs

from preping.errors import UnavailableError
from preping.runtime.bus import Message, Topic
from preping.runtime.kafka import connection, keeper, member
from preping.runtime.kafka.bus import open_kafka
from tests.support import kafka
from tests.support.buses import consuming, kafka_settings
from tests.support.processes import eventually, free_port


@pytest.fixture
def partitions():
    return 1


@pytest.fixture
def settings(partitions):
    return kafka_settings(kafka_partitions=partitions)


@pytest.fixture
def admin(settings):
    with KafkaAdminClient(bootstrap_servers=settings.kafka) as admin:
        connection.ensure_topics(admin, settings)
        yield admin


@pytest.fixture
async def bus(settings, admin):
    async with open_kafka(settings) as bus:
        yield bus


def until(condition):
    return asyncio.to_thread(eventually, condition)


def committed(admin, group):
    return sum(each.offset for each in admin.list_group_offsets(group)[group].values())


async def gets_a_message(bus, take):
    async with asyncio.timeout(90):
        while True:
            with suppress(TimeoutError, UnavailableError):
                await bus.publish(Topic.TASKS, Message(b"anyone?"))
                return await take(0.3)


async def test_a_long_handler_keeps_its_place_and_an_unfinished_message_comes_again(bus, monkeypatch):
    monkeypatch.setitem(member._OPTIONS, "max_poll_interval_ms", 2500)
    async with consuming(bus, "group", asyncio.Event()) as take:
        await bus.publish(Topic.TASKS, Message(b"slow"))
        assert (await take()).value == b"slow"
        with pytest.raises(TimeoutError):
            await take(4)
        await bus.publish(Topic.TASKS, Message(b"next"))
        assert (await take()).value == b"next"
    async with consuming(bus, "group") as take:
        assert (await take()).value == b"slow"


@pytest.mark.parametrize("partitions", [2])
async def test_a_member_that_stops_gives_up_its_partitions_without_waiting_to_expire(bus, monkeypatch):
    for name in ("session_timeout_ms", "max_poll_interval_ms"):
        monkeypatch.setitem(member._OPTIONS, name, 600_000)
    async with consuming(bus, "group") as first:
        await gets_a_message(bus, first)
        async with consuming(bus, "group") as second:
            await gets_a_message(bus, second)
        for value in (waiting := {b"for one partition", b"for the other"}):
            await bus.publish(Topic.TASKS, Message(value))
        while waiting:
            waiting.discard((await first()).value)


@pytest.mark.parametrize("partitions", [4])
async def test_topics_that_vanish_are_made_again_and_those_made_smaller_are_used(bus, settings, admin, monkeypatch):
    monkeypatch.setattr(keeper, "_MAX_SECONDS", 3600)
    monkeypatch.setattr(keeper, "_MIN_SECONDS", 0.05)
    tasks, verdicts = (settings.kafka_prefix + topic for topic in (Topic.TASKS, Topic.VERDICTS))
    async with consuming(bus, "group") as take:
        await bus.publish(Topic.TASKS, Message(b"before"))
        await take()
        await until(lambda: committed(admin, f"{settings.kafka_prefix}group.tasks"))
        admin.delete_topics([tasks, verdicts])
        admin.create_topics({tasks: {"num_partitions": 1}}, raise_errors=False)

        assert (await gets_a_message(bus, take)).value == b"anyone?"
        await until(lambda: verdicts in connection.existing_topics(admin, settings))


async def test_no_error_of_the_kafka_client_ends_the_bus(settings, monkeypatch):
    def fails_once(client, method):
        def fail(*_, **__):
            monkeypatch.setattr(client, method, real)
            failed.append(method)
            raise KeyError(method)

        real = getattr(client, method)
        monkeypatch.setattr(client, method, fail)

    failed = []
    fails_once(KafkaAdminClient, "describe_topics")
    fails_once(KafkaConsumer, "poll")
    fails_once(KafkaProducer, "send")
    async with open_kafka(settings) as bus, consuming(bus, "group") as take:
        await gets_a_message(bus, take)

    assert len(failed) == 3


async def test_every_codec_is_read(bus, settings):
    # Long and repetitive, since a producer sends a batch as it is if compression does not help.
    sent = {codec: codec.encode() * 1000 for codec in ("gzip", "snappy", "lz4", "zstd")}
    for codec, value in sent.items():
        with KafkaProducer(bootstrap_servers=settings.kafka, compression_type=codec) as producer:
            producer.send(settings.kafka_prefix + Topic.TASKS, value).get(30)

    async with consuming(bus, "group") as take:
        assert [(await take()).value for _ in sent] == list(sent.values())


class NotUtf8(str):
    def encode(self, *_):
        return b"\xff"


@pytest.mark.parametrize("partitions", [2])
async def test_an_undecodable_batch_is_a_dead_letter_and_blocks_nothing(bus, settings, admin):
    topic = settings.kafka_prefix + Topic.TASKS
    # The broker does not read the names of headers. One takes the rest of its batch with it.
    batches = [(1, [b"before"]), (1, [b"bad", b"its neighbour"]), (1, [b"after"]), (0, [b"elsewhere"])]
    with KafkaProducer(bootstrap_servers=settings.kafka, linger_ms=10_000) as producer:
        for partition, values in batches:
            for value in values:
                producer.send(topic, value, headers=[(NotUtf8("?"), b"")] * (value == b"bad"), partition=partition)
            producer.flush(30)

    async with consuming(bus, "group") as take, consuming(bus, "operator", topic=Topic.DEAD_LETTERS) as letters:
        assert {(await take()).value for _ in range(3)} == {b"before", b"after", b"elsewhere"}
        letter = await letters()
        await until(lambda: committed(admin, f"{settings.kafka_prefix}group.tasks") == 5)

    assert letter.headers["preping-topic"] == b"tasks"
    assert letter.headers["preping-cause"].startswith(b"Cannot decode offsets 1 to ")
    assert b"of partition 1" in letter.headers["preping-cause"]


async def test_a_failed_commit_is_logged_counted_and_tried_again(bus, settings, admin, monkeypatch):
    def refused(consumer, offsets, timeout_ms):
        monkeypatch.undo()
        consumer.commit({part: at._replace(metadata="too long" * 1000) for part, at in offsets.items()}, timeout_ms)

    monkeypatch.setattr(KafkaConsumer, "commit", refused)
    labels = {"topic": f"{settings.kafka_prefix}tasks", "group": f"{settings.kafka_prefix}group.tasks"}
    with capture_logs() as logs:
        async with consuming(bus, "group"):
            await bus.publish(Topic.TASKS, Message(b"once"))
            await until(lambda: committed(admin, labels["group"]) == 1)

    assert REGISTRY.get_sample_value("preping_offset_commit_failures_total", labels) == 1
    assert ["TooLarge" in line["cause"] for line in logs if line["event"] == "offset commit failed"] == [True]


async def test_a_member_knows_its_partitions_when_it_joins_and_starts_again_if_it_never_gets_in(bus, monkeypatch):
    def need_rejoin(coordinator):
        knew.setdefault(coordinator, all(coordinator._metadata_snapshot.values()) and coordinator._metadata_snapshot)
        return len(knew) > 1 and real(coordinator)

    knew, real = {}, ConsumerCoordinator.need_rejoin
    monkeypatch.setattr(ConsumerCoordinator, "need_rejoin", need_rejoin)
    monkeypatch.setattr(member, "_JOIN_SECONDS", 3)
    async with consuming(bus, "group") as take:
        await gets_a_message(bus, take)

    assert len(knew) > 1
    assert all(knew.values())


async def test_it_asks_only_about_its_own_topics_and_not_while_all_is_well(settings, monkeypatch):
    def spy(manager, request, *arguments, **options):
        if isinstance(request, MetadataRequest):
            asked.append(request.topics)
        return send(manager, request, *arguments, **options)

    asked, send = [], KafkaConnectionManager.send
    monkeypatch.setattr(KafkaConnectionManager, "send", spy)
    monkeypatch.setattr(keeper, "_MIN_SECONDS", 0.05)
    async with open_kafka(settings) as bus, consuming(bus, "group") as take:
        await gets_a_message(bus, take)
        await asyncio.sleep(2)
        settled = len(asked)
        await asyncio.sleep(3)

    assert None not in asked  # Which would mean all of them.
    assert {each.name for topics in asked for each in topics} == {settings.kafka_prefix + topic for topic in Topic}
    assert len(asked) - settled <= 1


@pytest.mark.parametrize("kind", [KafkaAdminClient, KafkaConsumer, KafkaProducer])
def test_a_client_that_cannot_connect_leaves_no_thread(kind, monkeypatch):
    settings, before = kafka_settings(kafka=f"127.0.0.1:{free_port()}"), set(threading.enumerate())
    options = connection._options(settings) | {"bootstrap_timeout_ms": 100}
    monkeypatch.setattr(connection, "_options", lambda _: options)

    with pytest.raises(Exception, match=r"(?i)refused"):
        connection.connect(kind, settings)

    assert set(threading.enumerate()) <= before


def test_a_build_over_scram_and_tls_and_a_wrong_password(project, deployment, certificates, tmp_path):
    ca, cert, key = certificates
    forms = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    private = serialization.load_pem_private_key(key.read_bytes(), None).private_bytes(*forms)
    (store := tmp_path / "broker.pem").write_bytes(private + cert.read_bytes())
    project.size(1, 2)
    system = deployment.with_backends(broker=kafka.secure_broker(tmp_path / "kafka", store, "services", "sesame"))
    system.env |= {"PREPING_KAFKA_CA": str(ca), "PREPING_KAFKA_USERNAME": "services"}

    system.env["PREPING_KAFKA_PASSWORD"] = "sesame"
    assert system.start("all").finish(system.begin()).fates == {"solved": 2}

    system.env["PREPING_KAFKA_PASSWORD"] = "not-the-one"
    system.start("validator")
    eventually(lambda: "refused the user or password" in system["validator"].log.read_text())
    checks = project.json("doctor", env=os.environ | system.env, status=1)["checks"]
    (check,) = (each for each in checks if each["check"] == "Kafka")
    assert "refused the user or password" in check["detail"]
    assert "not-the-one" not in system["validator"].log.read_text()
    with pytest.raises(Exception, match="certificate verify failed"):
        connection.connect(KafkaAdminClient, kafka_settings(kafka=system.broker.address, kafka_tls=True))
