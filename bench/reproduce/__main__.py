"""Predicts the results in bench/results/predicted/ again, and rewrites the figures in the docs.

A result that needs a missing outside file is skipped. The exit code is 1 if anything else goes
wrong. docs/results.md describes INFILL_BIN, INFILL_CORPUS and INFILL_TRACES_URL.
"""

import argparse
import difflib
import sys
import time
from pathlib import Path

from reproduce.catalog import RESULTS
from reproduce.files import Failure, Missing, shown, write_whole
from reproduce.pages import pages, up_to_date
from reproduce.pictures import pictures, redrawn
from reproduce.result import regenerate


def say(text: str) -> None:
    print(text, file=sys.stderr)


def regenerate_all(names: list[str], kept: dict[str, str]) -> None:
    """Removes from `kept` each result that it regenerates, and notes there why another is not."""
    for name in names:
        say(f"{name}: predicting")
        start = time.monotonic()
        try:
            regenerate(name, RESULTS[name])
        except (Failure, OSError) as error:
            kept[name] = "skipped" if isinstance(error, Missing) else "failed"
            say(f"{name}: {kept[name]}: {error}")
        else:
            del kept[name]
            say(f"{name}: done in {time.monotonic() - start:.0f} s")


def update_page(page: Path, *, only_check: bool) -> None:
    old, new = page.read_text(encoding="utf-8"), up_to_date(page)
    if old == new:
        return
    if only_check:
        lines = old.splitlines(), new.splitlines()
        print(*difflib.unified_diff(*lines, shown(page), "due", n=0, lineterm=""), sep="\n")
        raise Failure(f"{shown(page)} differs from bench/results/. Run `make figures`")
    write_whole(page, new.encode())
    say(f"rewrote {shown(page)}. Check that its sentences still fit the figures")


def update_picture(picture: Path, *, only_check: bool) -> None:
    new = redrawn(picture).encode()
    if picture.exists() and picture.read_bytes() == new:
        return
    if only_check:
        raise Failure(f"{shown(picture)} differs from bench/results/. Run `make figures`")
    write_whole(picture, new)
    say(f"redrew {shown(picture)}. Look at it, and check that its captions still fit")


def update_docs(*, only_check: bool) -> bool:
    """Rewrites each stale page and picture, or else reports it. Returns whether all is well."""
    well = True
    for update, paths in ((update_page, pages()), (update_picture, pictures())):
        for path in paths:
            try:
                update(path, only_check=only_check)
            except (Failure, OSError) as error:
                say(f"error: {error}")
                well = False
    return well


def run(names: list[str]) -> int:
    kept = dict.fromkeys(names, "interrupted")
    try:
        regenerate_all(names, kept)
    except KeyboardInterrupt:
        say("interrupted")
    well = update_docs(only_check=False)
    say(f"Regenerated {len(names) - len(kept)} of {len(names)} results.")
    for reason in dict.fromkeys(kept.values()):
        say(f"Not regenerated ({reason}): {' '.join(n for n in kept if kept[n] == reason)}")
    if kept:
        say("Their files are unchanged. docs/results.md says where the outside files come from.")
    if "interrupted" in kept.values():
        return 130
    return 0 if well and "failed" not in kept.values() else 1


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m reproduce", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a result (default: all)")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--list", action="store_true", help="only print each result's command")
    mode.add_argument("--figures", action="store_true", help="only rewrite the docs' figures")
    mode.add_argument("--check", action="store_true", help="only fail if a figure is stale")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in RESULTS]:
        parser.error(f"there is no result {unknown[0]}. Choose from: {', '.join(RESULTS)}")
    names = list(dict.fromkeys(arguments.names or RESULTS))
    if arguments.list:
        print(*(f"{name}: {RESULTS[name]}" for name in names), sep="\n")
        return 0
    if arguments.figures or arguments.check:
        if arguments.names:
            parser.error("--figures and --check cover every page, and take no names")
        return 0 if update_docs(only_check=arguments.check) else 1
    return run(names)


if __name__ == "__main__":
    sys.exit(main())
