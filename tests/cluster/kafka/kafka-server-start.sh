#!/bin/sh
# Maven Central has Kafka's jars and not its scripts.
exec java $KAFKA_HEAP_OPTS -XX:TieredStopAtLevel=1 -cp '/opt/kafka/libs/*' kafka.Kafka "$@"
