"""Adds the simulator's predictions to a measured report, in the form that `infill bench` uses."""

from typing import Any

POLICY_FIGURES = ("work_rate", "saved_share", "reclaimed_share", "geometric_mean_share")
TENANT_FIGURES = ("share", "p50_us", "p99_us")


def add_predictions(report: dict[str, Any], prediction: dict[str, Any]) -> None:
    """Fills in the report's `predicted` and `error` from `infill predict`'s report of the study."""
    for mix, predicted_mix in zip(_mixes_in(report), _mixes_in(prediction), strict=True):
        for policy, predicted in zip(mix["policies"], predicted_mix["policies"], strict=True):
            _compare(policy, predicted, POLICY_FIGURES)
            for tenant, its_own in zip(policy["tenants"], predicted["tenants"], strict=True):
                _compare(tenant, its_own, TENANT_FIGURES)


def _mixes_in(report: dict[str, Any]) -> list[dict[str, Any]]:
    return [report, *report["pairs"], *report.get("mixes", [])]


def _compare(measured: dict[str, Any], predicted: dict[str, Any], keys: tuple[str, ...]) -> None:
    measured["predicted"] = {key: predicted[key] for key in keys}
    measured["error"] = {key: _error(key, measured[key], predicted[key]) for key in keys}


def _error(key: str, truth: float | None, guess: float | None) -> float | None:
    if truth is None or guess is None:
        return None
    # These shares can be near 0, where a relative error would mislead.
    if key in ("saved_share", "reclaimed_share"):
        return guess - truth
    return (guess - truth) / truth if truth else None
