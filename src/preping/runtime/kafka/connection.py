"""What every Kafka client is given, and the topics that they need."""

from typing import Any

from kafka import KafkaAdminClient
from kafka.errors import TopicAlreadyExistsError

from preping.config.process import ProcessSettings
from preping.runtime.bus import Topic

# Not only KafkaError: when the broker changes under it, the client also raises ValueError, RuntimeError and the like.
FAILURES = (Exception,)

Layout = dict[str, tuple[object, int]]
"""Each topic's id and its number of partitions. An id changes when a topic is lost and made again."""


def options(settings: ProcessSettings) -> dict[str, Any]:
    tls = settings.kafka_tls or bool(settings.kafka_ca)
    files = {"ssl_cafile": settings.kafka_ca, "ssl_certfile": settings.kafka_cert, "ssl_keyfile": settings.kafka_key}
    sasl = {
        "sasl_mechanism": settings.kafka_mechanism,
        "sasl_plain_username": settings.kafka_username,
        "sasl_plain_password": settings.kafka_password,
    }
    return {
        "bootstrap_servers": [server.strip() for server in settings.kafka.split(",")],
        "client_id": "preping",
        "bootstrap_timeout_ms": 3000,
        "reconnect_backoff_max_ms": 1000,
        "security_protocol": ("SASL_" if settings.kafka_username else "") + ("SSL" if tls else "PLAINTEXT"),
        **{name: str(path) for name, path in files.items() if path},
        **(sasl if settings.kafka_username else {}),
    }


def ensure_topics(admin: KafkaAdminClient, settings: ProcessSettings) -> Layout:
    names = [settings.kafka_prefix + topic for topic in Topic]
    shape = {"num_partitions": settings.kafka_partitions, "replication_factor": settings.kafka_replication}
    # Asking for a missing topic by name would make some brokers create it, with their own partition count.
    existing = set(admin.list_topics())
    for name in (name for name in names if name not in existing):
        try:
            admin.create_topics({name: shape})
        except TopicAlreadyExistsError:
            continue
    return {topic["name"]: (topic.get("topic_id"), len(topic["partitions"])) for topic in admin.describe_topics(names)}
