#!/bin/sh
# Tansu keeps nothing, so this only proves that the volume can be written.
mkdir -p /data/kafka
