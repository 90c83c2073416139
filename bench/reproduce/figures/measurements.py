"""The model's errors against other people's measurements of whole models, for docs/model.md."""

import math

from reproduce.figures.common import figure, load, percent, table, times

# Each quantity's description and card. Those in bold are the misses that the page explains.
QUANTITIES = {
    "fewer_sms": ("A network's time on 8 to 32 SMs", "RTX A4000"),
    "wasted_share": ("Its wasted share", "RTX A4000"),
    "llm_prefill": ("Llama-3-8B's prefill on half the SMs", "RTX 5090"),
    "llm_decode": ("Its decode step on half the SMs", "RTX 5090"),
    "mig_ratio": ("The time on one MIG slice over that on another", "A100"),
    "mig_time": ("The time on a MIG slice, from an RTX A4000's trace", "A100"),
    "mps_gain": ("**The gain from several MPS processes on a slice**", "A100"),
    "mps_cap": ("The time alone under an MPS cap", "V100"),
    "neighbour": ("The slowdown from a neighbour on other SMs", "V100"),
    "tally_mps": ("**A service's slowdown beside training, under MPS**", "A100"),
    "tally_priority": ("**The same, with priorities**", "A100"),
    "tally_time_slicing": ("The same, under time-slicing", "A100"),
    "tally_mps_share": ("The training's share, under MPS", "A100"),
    "tally_priority_share": ("The same, with priorities", "A100"),
    "tally_time_slicing_share": ("The same, under time-slicing", "A100"),
    "cards_linear": ("An FP32 product moved to another card", "T4 to H100"),
    "cards_elementwise": ("An element-wise operator moved to another card", "T4 to H100"),
    "cards_models": ("A whole model moved to another card", "T4 to H100"),
}
LONG_KERNELS = ("tally_mps", "tally_priority")


@figure
def measurements_table() -> str:
    rows = []
    for quantity, score in load("measurements").items():
        digits = 1 if score["n"] == 1 else 0  # A single point is its own median, worst and bias.
        errors = (
            percent(score["median"], 1),
            percent(score["worst"], digits),
            percent(score["bias"], digits, signed=True),
        )
        rows.append((*QUANTITIES[quantity], str(score["n"]), *errors))
    return table(("Quantity", "Card", "Points", "Median error", "Worst", "Bias"), rows)


@figure
def usual_error_bound() -> str:
    """Returns the largest median error, rounded up, but for the harm from long kernels."""
    scores = load("measurements")
    largest = max(score["median"] for name, score in scores.items() if name not in LONG_KERNELS)
    return f"{math.ceil(100 * largest)}%"


@figure
def long_kernel_error() -> str:
    return percent(max(load("measurements")[name]["median"] for name in LONG_KERNELS))


@figure
def worst_error(quantity: str) -> str:
    return percent(load("measurements")[quantity]["worst"])


@figure
def lesser_error(quantity: str) -> str:
    """Returns the size of the smaller of two errors, whose median is their mean."""
    score = load("measurements")[quantity]
    if score["n"] != 2:
        raise ValueError(f"{quantity} does not have two points")
    return percent(2 * score["median"] - score["worst"])


@figure
def second_wave_slowdown() -> str:
    kernel = load("second-wave")["policies"][0]["tenants"][1]
    return times(kernel["p99_us"] / kernel["alone_p99_us"])
