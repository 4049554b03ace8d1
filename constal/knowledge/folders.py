"""A folder, or one file, as a source of articles."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import quote

from constal.knowledge import formats
from constal.knowledge.drafts import Reading, Unreadable, storable


def read(location: Path, url: str, progress: Callable[[int, int], None]) -> Iterator[Reading]:
    if not location.exists():
        raise Unreadable(f"There is no file or folder {location}.")
    root, files = (location, sorted(_files(location))) if location.is_dir() else (location.parent, [location])
    for done, file in enumerate(files):
        progress(done, len(files))
        yield _read(file, storable(file.relative_to(root).as_posix()), url)


def _files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        # Going on would drop that folder's articles as if they were gone.
        raise Unreadable(f"The folder {error.filename} cannot be read: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        yield from (Path(parent, name) for name in names if not name.startswith((".", "~$")))


def _read(file: Path, path: str, url: str) -> Reading:
    try:
        formats.check(file.suffix.lower(), file.stat().st_size)
        if not file.is_file():
            raise Unreadable("It is not an ordinary file.")
        content = file.read_bytes()
    except Unreadable as problem:
        return Reading(path, problem=str(problem))
    except OSError as error:
        return Reading(path, problem=f"It cannot be read: {error.strerror}.")
    return formats.read(path, content, f"{url.rstrip('/')}/{quote(path.removesuffix('.md'))}" if url else "")
