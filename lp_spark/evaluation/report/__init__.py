"""The report: one self-contained page, or the same as a fragment for a notebook."""

from lp_spark.evaluation.report.page import render_fragment, render_page

__all__ = ["render_fragment", "render_page"]
