"""The bus on Kafka. kafka-python blocks, so each of its clients has a thread."""
