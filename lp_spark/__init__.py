"""Link prediction on Apache Spark."""

from lp_spark.api.alignment import align, two_networks
from lp_spark.api.components import connected_components
from lp_spark.api.evaluation import evaluate, evaluate_alignment
from lp_spark.api.feature_tables import features, training_set
from lp_spark.api.graph import Graph
from lp_spark.api.inspection import inspect
from lp_spark.api.pairs import score_pairs
from lp_spark.api.ranking import similar, top_k, top_n
from lp_spark.api.score_table import ScoreTable
from lp_spark.api.training import load_model, train
from lp_spark.api.vectors import node_vectors
from lp_spark.engine.session import spark_session
from lp_spark.errors import InputError
from lp_spark.graph.relation import Relation
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.measures.base import Measure
from lp_spark.measures.baseline import Popular, Random
from lp_spark.measures.cosine import Cosine
from lp_spark.measures.factors import LowRank, TriFactorization
from lp_spark.measures.items import RP3, ItemKNN
from lp_spark.measures.katz import Katz
from lp_spark.measures.laplacian import CommuteTime, HittingTime, LaplacianCosine
from lp_spark.measures.meta_paths import MetaPath
from lp_spark.measures.neighbours import (
    AdamicAdar,
    CommonNeighbors,
    Jaccard,
    PreferentialAttachment,
    ResourceAllocation,
    SharedNeighbors,
)
from lp_spark.measures.rwr import RWR
from lp_spark.measures.scorers.base import Scorer
from lp_spark.measures.shortest_path import ShortestPath
from lp_spark.measures.spectral import Spectral
from lp_spark.measures.wrappers import Pruned, UnseenBigrams
from lp_spark.model.als import ALS
from lp_spark.model.supervised import Model, Supervised

__version__ = "0.1.0"

__all__ = [
    "ALS",
    "RP3",
    "RWR",
    "AdamicAdar",
    "CommonNeighbors",
    "CommuteTime",
    "Cosine",
    "Graph",
    "HittingTime",
    "InputError",
    "ItemKNN",
    "Jaccard",
    "Katz",
    "LaplacianCosine",
    "LowRank",
    "Measure",
    "MetaPath",
    "Model",
    "Popular",
    "PreferentialAttachment",
    "Pruned",
    "Random",
    "Relation",
    "ResourceAllocation",
    "ScoreRows",
    "ScoreTable",
    "Scorer",
    "SharedNeighbors",
    "ShortestPath",
    "Spectral",
    "Supervised",
    "TriFactorization",
    "UnseenBigrams",
    "align",
    "connected_components",
    "evaluate",
    "evaluate_alignment",
    "features",
    "inspect",
    "load_model",
    "node_vectors",
    "score_pairs",
    "similar",
    "spark_session",
    "top_k",
    "top_n",
    "train",
    "training_set",
    "two_networks",
]
