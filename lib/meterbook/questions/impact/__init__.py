"""What would a change to a pipeline cost?"""

import pandas as pd

from meterbook.analysis.margin import margins
from meterbook.dataset.dataset import Dataset
from meterbook.display import basis
from meterbook.display.words import Money
from meterbook.questions.impact import compute, fetch, show
from meterbook.questions.impact.compute import Impact, Proposal


def assess(data: Dataset, runs: pd.DataFrame, proposal: Proposal) -> Impact:
    """The impact of a proposal on the pipeline whose successful `runs` are given."""
    pipeline, parameters, scope = runs.pipeline.iloc[-1], data.parameters, data.scope
    usual_bytes = proposal.before_bytes or compute.typical(runs).bytes or fetch.billed_bytes(data, pipeline, runs)
    prices = [parameters.price(name, scope.currency)[0] for name in ("bigquery_tib", "node_hour")]
    impact = compute.impact_of(runs, proposal, usual_bytes, *(None if p is None else float(p) for p in prices))
    by_pipeline = {margin.pipeline: margin for margin in margins(data.runs, parameters, scope.period, data.runs_as_of)}
    return compute.with_outlooks(impact, by_pipeline.get(pipeline), data.runs_as_of)


def comment(data: Dataset, impact: Impact) -> str:
    """An impact as Markdown for its pull request."""
    tib_price, _ = data.parameters.price("bigquery_tib", data.scope.currency)
    return show.comment(impact, Money.of(data.scope), basis.run_costs(data.trust), tib_price)
