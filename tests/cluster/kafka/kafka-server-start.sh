#!/bin/sh
exec tansu broker --listener-url tcp://0.0.0.0:9092 \
  --advertised-listener-url "$(sed -n 's/^advertised.listeners=PLAINTEXT/tcp/p' "$1")"
