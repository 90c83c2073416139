"""The table of docs/run.md."""

from reproduce.figures.common import figure, table
from reproduce.figures.reports import batch_percent, policies, tail

RESULTS = ("traces-run", "traces-run-busy")


@figure
def run_table() -> str:
    rows = (
        (f"`{name}`", *(cell(result, name) for result in RESULTS for cell in (tail, batch_percent)))
        for name in policies(RESULTS[0])
    )
    header = ("Sharing", "BERT's p99", "Training's speed")
    return table((*header, "BERT's p99, busy trainer", "Busy trainer's speed"), rows)
