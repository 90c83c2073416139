"""Defines a result, which is the JSON that one command prints, and regenerates it."""

import json
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reproduce.files import PREDICTED, ROOT, Failure, shown, write_whole
from reproduce.recordings import provide

Command = tuple[str | Path, ...]

ABSOLUTE_PATH = re.compile(r"(?<![\w/])/[\w.-]+/[^\s\"]*")


@dataclass(frozen=True)
class Result:
    command: Command
    needs: tuple[Path, ...] = ()  # The files that it reads from outside the repository.
    fed_by: Command = ()  # A command whose output is the standard input of `command`.

    def __str__(self) -> str:
        return " | ".join(shlex.join(_words(c)) for c in (self.fed_by, self.command) if c)


def _words(command: Command) -> list[str]:
    return [shown(word) if isinstance(word, Path) else word for word in command]


def _run(command: Command, text: str = "") -> str:
    """Runs the command in the root of the repository, and returns its standard output."""
    words = _words(command)
    try:
        done = subprocess.run(
            words, cwd=ROOT, input=text, capture_output=True, encoding="utf-8", check=False
        )
    except OSError as error:
        raise Failure(f"cannot run {words[0]}: {error.strerror}") from error
    if done.returncode:
        ending = "".join(f"\n  {line}" for line in done.stderr.splitlines()[-5:])
        raise Failure(f"`{shlex.join(words)}` ended with status {done.returncode}{ending}")
    return done.stdout


def _brief(policy: dict[str, Any]) -> dict[str, Any]:
    """Keeps only a policy's shares. Hundreds of mixes would otherwise take megabytes."""
    tenants = [{key: tenant[key] for key in ("name", "share")} for tenant in policy["tenants"]]
    shares = {key: value for key, value in policy.items() if key.endswith("_share")}
    return {"name": policy["name"], **shares, "tenants": tenants}


def _compact(output: str) -> str:
    """Returns the JSON with which the output ends, on one line. A report may come before it."""
    start = re.search(r"^\{", output, re.MULTILINE)
    try:
        document = json.loads(output[start.start() :] if start else output)
    except ValueError as error:
        raise Failure(f"the command did not print JSON: {error}") from error
    for mix in (*document.get("pairs", ()), *document.get("mixes", ())):
        if "policies" in mix:
            mix["policies"] = [_brief(policy) for policy in mix["policies"]]
    return json.dumps(document, separators=(",", ":")) + "\n"


def regenerate(name: str, result: Result) -> None:
    """Replaces the result's file. Raises `Failure`, and keeps the old file, if it cannot."""
    provide(result.needs)
    text = _compact(_run(result.command, _run(result.fed_by) if result.fed_by else ""))
    if path := ABSOLUTE_PATH.search(text):
        raise Failure(f"the output holds a path of this machine, {path[0]}")
    write_whole(PREDICTED / f"{name}.json", text.encode())
