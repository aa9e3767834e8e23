"""The child process. It reads its settings from standard input, prints its address, and ends with its parent."""

import json
import os
import sys

import xllamacpp


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    params = xllamacpp.CommonParams()
    params.model.path = settings["path"]
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [settings["key"]]
    params.ui = False
    params.verbosity = 1
    params.n_parallel = settings["concurrency"]
    params.n_ctx = settings["context"] * settings["concurrency"]
    # Room for every role's prompt prefix, so that a change of role does not mean reading it again.
    params.cache_ram_mib = 3072
    if all(device["name"] == "CPU" for device in xllamacpp.get_device_info()):
        _tune_for_cpu(params)
    server = xllamacpp.Server(params)
    print(server.listening_address, flush=True)
    sys.stdin.read()
    os._exit(0)  # A request in progress would hold up an orderly exit.


def _tune_for_cpu(params: xllamacpp.CommonParams) -> None:
    params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    if hasattr(os, "sched_getaffinity") and len(cores := os.sched_getaffinity(0)) < (os.cpu_count() or 0):
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = len(cores)  # llama.cpp counts the host's.
    # Replies mostly copy keys, names and quotes from the prompt, and checking a guess is cheaper than writing it.
    params.speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
    params.speculative.ngram_simple.size_n = 2
    params.speculative.ngram_simple.size_m = 3


if __name__ == "__main__":
    main()
