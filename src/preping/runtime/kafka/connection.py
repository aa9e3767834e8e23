"""What every Kafka client is given, and the topics that they need."""

import logging
from typing import Any

from kafka import KafkaAdminClient, errors
from kafka.net.compat import KafkaNetClient

from preping.config.process import ProcessSettings
from preping.runtime.bus import Topic

# Not only KafkaError: when the broker changes under it, the client also raises ValueError, RuntimeError and the like.
FAILURES = (Exception,)

Layout = dict[str, tuple[object, int]]
"""Each topic's id and its number of partitions. An id changes when a topic is lost and made again."""


class _FirstError(logging.Handler):
    """The client only logs why it cannot connect, and then raises a timeout."""

    error: Exception | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if not self.error and str(record.msg).startswith("Bootstrap connection"):
            self.error = next((each for each in record.args or () if isinstance(each, Exception)), None)


def connect(kind: Any, settings: ProcessSettings, **more: Any) -> Any:
    """A client of that class, or the reason that there is none."""
    networks = []

    def network(**options: Any) -> Any:
        networks.append(KafkaNetClient(**options))
        return networks[-1]

    (logger := logging.getLogger("kafka.net.manager")).addHandler(heard := _FirstError())
    try:
        return kind(**_options(settings), **more, kafka_client=network)
    except FAILURES as error:
        for each in networks:  # Or every attempt would leave a thread and its sockets behind.
            each.close()
        raise heard.error or error from None
    finally:
        logger.removeHandler(heard)


def explain(error: Exception, settings: ProcessSettings) -> str:
    if isinstance(error, errors.SaslAuthenticationFailedError):
        return "Kafka refused the user or password. Check PREPING_KAFKA_USERNAME and PREPING_KAFKA_PASSWORD."
    # The broker hangs up as it refuses, and the client may see that before the refusal.
    if settings.kafka_username and "socket disconnected" in str(error):
        return (
            "Kafka hung up, most likely because it refused the user or password. "
            "Check PREPING_KAFKA_USERNAME and PREPING_KAFKA_PASSWORD, and then the TLS settings."
        )
    return f"{error!r}. Check PREPING_KAFKA, and its TLS and SASL settings."


def existing_topics(admin: KafkaAdminClient, settings: ProcessSettings) -> Layout:
    found: Layout = {}
    for topic in admin.describe_topics(_names(settings)):
        if not topic["error_code"]:
            found[topic["name"]] = topic.get("topic_id"), len(topic["partitions"])
        elif (error := errors.for_code(topic["error_code"])) is not errors.UnknownTopicOrPartitionError:
            raise error(topic["name"])
    return found


def ensure_topics(admin: KafkaAdminClient, settings: ProcessSettings) -> Layout:
    found = existing_topics(admin, settings)
    if not (missing := [name for name in _names(settings) if name not in found]):
        return found
    shape = {"num_partitions": settings.kafka_partitions, "replication_factor": settings.kafka_replication}
    for topic in admin.create_topics(dict.fromkeys(missing, shape), raise_errors=False)["topics"]:
        if (error := errors.for_code(topic["error_code"])) not in (errors.NoError, errors.TopicAlreadyExistsError):
            raise error(f"cannot make {topic['name']}: {topic.get('error_message')}")
    admin.wait_for_topics(missing)
    return existing_topics(admin, settings)


def _names(settings: ProcessSettings) -> list[str]:
    return [settings.kafka_prefix + topic for topic in Topic]


def _options(settings: ProcessSettings) -> dict[str, Any]:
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
