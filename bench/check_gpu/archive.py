"""Writes the two files that a visit leaves: a summary, and an archive of all its output."""

import itertools
import os
import tarfile
from pathlib import Path

ROOT = "check-gpu"
"""The name of the single top-level folder in an archive."""

MOST_BYTES = 16 << 20
"""The size limit of an archive, since some GPU hosts do not let a larger file be copied off."""

BULKY = ("recordings", "pages", "logs")


class Archive:
    def __init__(self, folder: Path, stem: str) -> None:
        """Creates an empty archive in `folder`, under a name that no earlier visit has used."""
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
        """Replaces the archive atomically, so that an interrupted visit leaves a complete one.

        While the archive is too large, its largest recording, page or log is left out. Once those
        are gone, the largest of the other files is.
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
    """Extracts the archive's regular files into `folder`, and writes nothing outside it."""
    with tarfile.open(archive) as packed:
        for member in packed:
            top, *parts = member.name.split("/")
            source = packed.extractfile(member) if member.isfile() else None
            if source is None or top != ROOT or not parts or {"", ".."} & set(parts):
                continue
            path = folder.joinpath(*parts)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source.read())
