"""The errors of the predicted scaling curves, for docs/profiling.md."""

from reproduce.figures.common import figure, load, percent, table


@figure
def scaling_kernels() -> str:
    return f"{load('scaling')['kernels']:,}"


@figure
def scaling_table() -> str:
    errors = load("scaling")["errors"]
    fitted, naive = errors["infill's model"], errors["in proportion to SMs"]
    left_out = [error for name, error in errors.items() if name.endswith("fitted on the others")]
    span = f"{percent(min(left_out), 1)} to {percent(max(left_out), 1)}"
    rows = (
        ("infill's formula, on the kernels that it was fitted on", percent(fitted, 1)),
        ("On each network, fitted on the other five", span),
        ("Assuming that speed is proportional to SMs", percent(naive)),
    )
    return table(("Prediction", "Error"), rows)
