"""Seeded, realistic networks, generated on Spark for the demo, the tests and the benchmarks."""

from lp_spark.synthetic.activity import social_network
from lp_spark.synthetic.aligned import aligned_networks
from lp_spark.synthetic.links import friendships

__all__ = ["aligned_networks", "friendships", "social_network"]
