"""Copies the files that runs wrote into the result folder, for `--keep-files`."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from runner.domain.events import Notice
from runner.domain.result import Result
from runner.pool.pool import Pool
from runner.store.folder import ResultFolder
from runner.store.observations import ObservationCache
from runner.system.files import file_name


def keep_files(pool: Pool, folder: ResultFolder, results: Sequence[Result]) -> int:
    """Copies the files of results that have just been made, and returns how many there were.

    They come from the cache, which is trimmed when a command ends. So this cannot wait until then.
    """
    count = 0
    for result in results:
        if not result.runs:  # What an earlier run left is still the best that there is.
            continue
        run = ObservationCache(pool.machine.cache).whole(result) or result.observation
        cell = file_name(str(result.cell).replace(" ", "-"))
        place = f"files/{file_name(result.case)}/{cell}/{result.script}"
        folder.writer.remove(place)
        if run is None:
            continue
        for name, content in run.files.items():
            if ".." not in PurePosixPath(name).parts:
                count += folder.add_unless_edited(f"{place}/{name}", content)
        if run.files_left_out:
            names = ", ".join(run.files_left_out)
            why = "not kept, since they are past 32 MiB or hold a secret"
            pool.emit(Notice(f"{result.case} on {result.cell}: {why}: {names}"))
    return count
