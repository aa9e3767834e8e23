"""What one process measures. Whatever must be exact is counted in the store, which exports it."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

STAGE_SECONDS = Histogram(
    "preping_stage_seconds",
    "Time to do one stage of a run.",
    ["environment", "stage"],
    buckets=(0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800),
)
CONFIG_VALID = Gauge(
    "preping_config_valid", "0 while the configuration's files are refused and the last good ones apply."
)
CONSUMER_LAG = Gauge("preping_consumer_lag", "Unfinished messages on this replica's partitions.", ["topic", "group"])
DEAD_LETTERS = Counter("preping_dead_letters", "Messages that could not be handled.", ["topic"])
LEASES_LOST = Counter("preping_leases_lost", "Work given up because its lease had passed on.", ["environment", "stage"])
LEASES_TAKEN_OVER = Counter(
    "preping_leases_taken_over", "Work taken from a holder that died or stalled.", ["environment", "stage"]
)
FAILED_COMMITS = Counter("preping_offset_commit_failures", "Offset commits that failed.", ["topic", "group"])
RPCS = Counter("preping_rpcs", "RPCs served.", ["method", "code"])
RPC_SECONDS = Histogram(
    "preping_rpc_seconds",
    "Time to serve a unary RPC.",
    ["method"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
)
