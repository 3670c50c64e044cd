"""The parts of the benchmark, in the order in which they are run and reported."""

from bench import decoding, groups, joins, latency, loading, rewriting, states

PARTS = {
    "loading": loading.PART,
    "states": states.PART,
    "groups": groups.PART,
    "joins": joins.PART,
    "rewriting": rewriting.PART,
    "decoding": decoding.PART,
    "latency": latency.PART,
}
