"""The two files that a visit leaves: its summary, and an archive of everything."""

import itertools
import os
import tarfile
from pathlib import Path

ROOT = "check-gpu"
"""The one folder at the top of an archive."""

MOST_BYTES = 16 << 20
"""An archive stays below this, since some GPU hosts let no larger file be copied off them."""

BULKY = ("recordings", "pages", "logs")


class Archive:
    def __init__(self, folder: Path, stem: str) -> None:
        """Claims a name in `folder` that no earlier visit has."""
        folder.mkdir(parents=True, exist_ok=True)
        for copy in itertools.count(1):
            name = stem if copy == 1 else f"{stem}-{copy}"
            self.path, self.summary = folder / f"{name}.tar.gz", folder / f"{name}.txt"
            try:
                self.path.touch(exist_ok=False)
                break
            except FileExistsError:
                continue
        self.left_out: list[str] = []

    def write(self, contents: Path) -> None:
        """Replaces the archive in one step, so that a visit that is cut short leaves a whole one.

        While it is too large, the largest recording, page or log is left out, and then any file.
        """
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_suffix(".part")
        try:
            while self._pack(contents, draft) > MOST_BYTES:
                largest = max(
                    self._files(contents),
                    key=lambda path: (path.parent.name in BULKY, path.stat().st_size),
                )
                self.left_out.append(str(largest.relative_to(contents)))
            os.replace(draft, self.path)
        finally:
            draft.unlink(missing_ok=True)

    def _files(self, contents: Path) -> list[Path]:
        return [
            path
            for path in sorted(contents.rglob("*"))
            if path.is_file() and str(path.relative_to(contents)) not in self.left_out
        ]

    def _pack(self, contents: Path, draft: Path) -> int:
        with tarfile.open(draft, "w:gz", compresslevel=6) as archive:
            for path in self._files(contents):
                archive.add(path, f"{ROOT}/{path.relative_to(contents)}")
        return draft.stat().st_size


def unpack(archive: Path, folder: Path) -> None:
    """Writes the archive's plain files into `folder`, and nothing outside it."""
    with tarfile.open(archive) as packed:
        for member in packed:
            top, *parts = member.name.split("/")
            source = packed.extractfile(member) if member.isfile() else None
            if source is None or top != ROOT or not parts or {"", ".."} & set(parts):
                continue
            path = folder.joinpath(*parts)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source.read())
