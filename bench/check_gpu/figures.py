"""Condenses a JSON report of `infill bench` into a few lines for the summary."""

from typing import Any

MOST_WARNINGS = 3


def describe(report: dict[str, Any]) -> list[str]:
    width = max(len(policy["name"]) for policy in report["policies"])
    lines = [f"  {p['name']:{width}}  {_describe_policy(p)}" for p in report["policies"]]
    if report.get("threads_saved_share") is not None:
        lines.append(f"  threads saved {_percent(report['threads_saved_share'])}")
    lines += [f"  warning: {warning}" for warning in report["warnings"][-MOST_WARNINGS:]]
    if (more := len(report["warnings"]) - MOST_WARNINGS) > 0:
        lines.append(f"  {more} more warnings are in the report")
    return lines


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def _describe_policy(policy: dict[str, Any]) -> str:
    parts = [
        f"saved {_percent(policy['saved_share'])}",
        f"reclaimed {_percent(policy['reclaimed_share'])}",
    ]
    if all(tenant["target_us"] is None for tenant in policy["tenants"]):
        parts.append(f"mean share {policy['geometric_mean_share']:.3f}")
    else:
        parts += [_describe_tenant(tenant) for tenant in policy["tenants"]]
    return ", ".join(parts)


def _describe_tenant(tenant: dict[str, Any]) -> str:
    name, p99, alone = tenant["name"], tenant["p99_us"], tenant["alone_p99_us"]
    if tenant["target_us"] is None and tenant["target_met"] is None:
        return f"{name} at {_percent(tenant['share'])} of its speed alone"
    if not p99 or not alone:
        return f"{name} has no p99"
    verdict = {True: "met", False: "missed", None: "untested"}[tenant["target_met"]]
    rough = ", rough" if tenant["p99_rough"] else ""
    return (
        f"{name} {p99 / alone:.2f}x its p99 alone ({verdict}; {tenant['offered']} requests{rough})"
    )
