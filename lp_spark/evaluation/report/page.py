"""Fills the templates. Jinja escapes every name, so users' text stays text."""

from collections.abc import Sequence

from lp_spark.evaluation.comparison import Comparison
from lp_spark.evaluation.report import wording


def render_page(comparisons: Sequence[Comparison]) -> str:
    return _render("page.html", comparisons)


def render_fragment(comparisons: Sequence[Comparison]) -> str:
    """The report without a page around it. Its styles reach nothing outside it."""
    return _render("report.html", comparisons)


def _render(template: str, comparisons: Sequence[Comparison]) -> str:
    # Imported here, since every other job would pay half a second for them.
    import jinja2

    from lp_spark.evaluation.report.charts import Charts

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        figure=wording.figure,
        interval=wording.interval,
        label=wording.label,
        count="{:,.0f}".format,
        percent="{:.0%}".format,
    )
    return environment.get_template(template).render(
        comparisons=comparisons, charts_of=Charts, wording=wording
    )
