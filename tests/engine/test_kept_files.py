from msgspec.structs import replace

from runner.domain.case import Case
from runner.store.case_info import case_info
from runner.store.folder import ResultFolder
from tests.support import files_in
from tests.world import BUG, CELL, PASSES


def test_files_are_kept_though_the_cache_has_no_room_for_them(world, tmp_path):
    world.behave = lambda job: replace(PASSES, files={"model/weights.bin": b"\0\1" * 9999})
    folder = ResultFolder(tmp_path / "results", on_damage=print)
    folder.open_for_writing([case_info(Case(BUG.case, (BUG,)))], None)
    with world.lab(keep_files=True, budget=10) as lab:
        lab.carry_out([(BUG, CELL)], folder)
    assert files_in(world.machine.cache.observations) == []
    (kept,) = files_in(folder.path / "files")
    assert (kept.name, kept.read_bytes()) == ("weights.bin", b"\0\1" * 9999)
