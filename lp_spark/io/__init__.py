"""Tables in and out."""

from lp_spark.io.catalog import settings_for
from lp_spark.io.faults import CHANGED, blaming_files, lack_of_room
from lp_spark.io.fields import Field, Selection, plain_field
from lp_spark.io.names import ADDED, quoted, unlike_kinds
from lp_spark.io.places import Place, has_jvm, is_one_machine, place_at, read_text
from lp_spark.io.reading import canonical, read_table
from lp_spark.io.table import Table, changed_file
from lp_spark.io.text.formulas import formula_count
from lp_spark.io.text.layout import TextOptions
from lp_spark.io.values.times import TimeScale
from lp_spark.io.writing.folders import FolderOutput
from lp_spark.io.writing.inputs import Input
from lp_spark.io.writing.output import Output
from lp_spark.io.writing.scratch import Scratch
from lp_spark.io.writing.staging import temporary_folder

__all__ = [
    "ADDED",
    "CHANGED",
    "Field",
    "FolderOutput",
    "Input",
    "Output",
    "Place",
    "Scratch",
    "Selection",
    "Table",
    "TextOptions",
    "TimeScale",
    "blaming_files",
    "canonical",
    "changed_file",
    "formula_count",
    "has_jvm",
    "is_one_machine",
    "lack_of_room",
    "place_at",
    "plain_field",
    "quoted",
    "read_table",
    "read_text",
    "settings_for",
    "temporary_folder",
    "unlike_kinds",
]
