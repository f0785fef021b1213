"""Model folders: `model.json`, the MLlib pipeline, and one more pipeline for each companion."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from os import PathLike
from typing import Any

from pyspark.ml import PipelineModel

from lp_spark.engine.run_log import stage
from lp_spark.engine.session import spark_session
from lp_spark.errors import InputError
from lp_spark.graph.schema import RelationSchema
from lp_spark.io import FolderOutput, Input, Place, place_at, read_text
from lp_spark.measures.base import Measure
from lp_spark.measures.katz import Katz
from lp_spark.measures.wrappers import Wrapper
from lp_spark.model.classifier import Predictor, require_mllib
from lp_spark.model.classifier.calibration import Calibration
from lp_spark.model.classifier.checksums import checksum, checksum_before_format_3
from lp_spark.model.classifier.reading import read_pipeline
from lp_spark.model.classifier.trees import Node, saved_nodes
from lp_spark.model.features.plan import FeaturePlan, Similar, WalkBudget
from lp_spark.model.features.routes import predicted_hop
from lp_spark.model.learned import Learned, ValidationResults
from lp_spark.model.settings import CLASSIFIERS, MLlibClassifier, ModelSettings

FORMAT = 4
"""Raise it whenever a feature's meaning changes, and keep reading the older ones."""

_DESCRIPTION, _PIPELINE = "model.json", "pipeline"

_BUDGET_BEFORE_FORMAT_3 = WalkBudget(30_000, 10_000, 20_000, hops_by_search=True)._asdict()

Location = str | PathLike[str]


def model_folder(path: Location, overwrite: bool, inputs: Sequence[Input] = ()) -> FolderOutput:
    """Refuses now a destination that could not be written."""
    return FolderOutput(spark_session(), path, overwrite, inputs, kind="model")


def save_model(model: ModelSettings, learned: Learned, destination: FolderOutput) -> None:
    settings = model.settings()
    settings["features"] = [str(each) for each in model.features]
    try:
        ModelSettings(**settings)
    except InputError as error:
        raise InputError(
            f"A saved model names its features, and could not be read: {error}"
        ) from None
    with stage(spark_session(), "save model"), destination as folder:
        content = {"settings": settings, **_write(learned, folder, _PIPELINE)}
        described = {"format": FORMAT, "checksum": _checksum(content), **content}
        folder.write_text(_DESCRIPTION, json.dumps(described, indent=1))


def load_model(path: Location) -> tuple[ModelSettings, Learned]:
    spark, root = spark_session(), str(path).rstrip("/")
    require_mllib(spark)
    try:
        content = json.loads(read_text(spark, f"{root}/{_DESCRIPTION}"))
        version, recorded = content.pop("format"), content.pop("checksum")
    except InputError:
        raise InputError(
            f"{path} is not a model folder: it has no {_DESCRIPTION}. Write one with `train`."
        ) from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise _damaged(root, f"{_DESCRIPTION} cannot be read") from None
    if version not in range(1, FORMAT + 1):
        raise InputError(
            f"The model in {path} has format {version!r}, and this release reads formats 1 to "
            f"{FORMAT}. Upgrade lp-spark, or train the model again."
        )
    if recorded != _checksum(content):
        raise _damaged(root, f"{_DESCRIPTION} was changed after it was written")
    given = content["settings"]
    if given["classifier"] not in CLASSIFIERS:
        given["classifier"] = MLlibClassifier(given["classifier"])
    settings = ModelSettings(**given)
    if version == 1:
        settings = replace(settings, features=tuple(map(_as_in_format_1, settings.features)))
    with stage(spark, "load model"):
        return settings, _read(content, settings.requested(), root, _PIPELINE)


def _as_in_format_1(feature: str | Measure) -> str | Measure:
    """There, the default beta of `katz` came from the largest eigenvalue."""

    def migrated(measure: Measure) -> Measure:
        if isinstance(measure, Wrapper):
            return replace(measure, of=migrated(measure.of))
        is_default = isinstance(measure, Katz) and measure.beta is None
        return replace(measure, bound="eigenvalue") if is_default else measure  # type: ignore[call-arg]

    for measure in ModelSettings(features=(feature,)).requested().measures:
        if migrated(measure) != measure:  # the name keeps the feature's own
            return replace(migrated(measure), name=measure.name or str(measure))
    return feature


def _write(learned: Learned, folder: FolderOutput, name: str) -> dict[str, Any]:
    assert learned.pipeline is not None, "only a task's copy of a model has no pipeline"
    learned.pipeline.save(folder.path(name))
    return {
        "target": learned.target,
        "seed": learned.seed,
        "relations": [asdict(relation) for relation in learned.relations.values()],
        "meta_paths": ["/".join(route) for route in learned.plan.meta_paths],
        "walk_budget": learned.plan.budget._asdict(),
        "similar": [each._asdict() for each in learned.plan.similar],
        "rank": learned.plan.rank,
        "features": learned.feature_names,
        "calibration": learned.predictor.calibration._asdict(),
        "findings": asdict(learned.validation),
        "pipeline_checksum": learned.pipeline_checksum,
        "companions": [
            _write(companion, folder, f"{name}-{number}")
            for number, companion in enumerate(learned.plan.companions.values())
        ],
    }


def _read(content: dict[str, Any], plan: FeaturePlan, root: str, name: str) -> Learned:
    try:
        folder = place_at(spark_session(), f"{root}/{name}")
        pipeline = PipelineModel.load(folder.pattern)
        predictor = read_pipeline(pipeline, partial(_saved_nodes, folder))
    except Exception as error:  # MLlib has no one error for a file that is missing or corrupt
        raise _damaged(root, f"MLlib cannot load {name}/") from error
    found = expected = checksum(predictor)
    if "walk_budget" not in content:
        depths = [each.getMaxDepth() for each in pipeline.stages if hasattr(each, "getMaxDepth")]
        expected = checksum_before_format_3(predictor, max(depths, default=0))
    if expected != content["pipeline_checksum"]:
        raise _damaged(root, f"{name}/ is not the one that was saved with {_DESCRIPTION}")
    validation = ValidationResults(
        **{**content["findings"], "notes": tuple(content["findings"]["notes"])}
    )
    if validation.rank_by is not None:
        predictor = Predictor.of_one(content["features"].index(validation.rank_by))
    companions = [
        _read(companion, FeaturePlan(), root, f"{name}-{number}")
        for number, companion in enumerate(content["companions"])
    ]
    return Learned(
        target=content["target"],
        relations={each["name"]: RelationSchema(**each) for each in content["relations"]},
        seed=content["seed"],
        plan=replace(
            plan,
            meta_paths=tuple(tuple(path.split("/")) for path in content["meta_paths"]),
            budget=WalkBudget(**content.get("walk_budget", _BUDGET_BEFORE_FORMAT_3)),
            similar=tuple(Similar(**each) for each in content.get("similar", ())),
            rank=content.get("rank", 0),
            companions={predicted_hop(each.target): each for each in companions},
        ),
        feature_names=tuple(content["features"]),
        predictor=replace(predictor, calibration=Calibration(**content["calibration"])),
        validation=validation,
        pipeline=pipeline,
        pipeline_checksum=found,
        loaded_from=root,
    )


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _saved_nodes(pipeline: Place, _: Any, folder: str) -> list[list[Node]]:
    uid, *inside = folder.split("/")
    (stage,) = (name for name in (pipeline / "stages").names() if name.endswith(f"_{uid}"))
    return saved_nodes(
        spark_session(), (pipeline / "/".join(["stages", stage, *inside, "data"])).pattern
    )


def _damaged(root: str, fault: str) -> InputError:
    return InputError(f"The model in {root} is damaged: {fault}. Restore it, or train it again.")
