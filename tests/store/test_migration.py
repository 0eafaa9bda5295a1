"""Old results are judged by today's rules, and are written back as they were stored."""

from msgspec.structs import replace

from runner.domain.result import ResultSet, Verdict
from runner.domain.symptom import Symptom
from runner.store import files
from runner.store.merge import merge
from tests.store.test_results import info, result

DIFFERS = replace(info("new", "1"), symptom=Symptom(differs="eager"))
OLD_NO = ResultSet(cases=(DIFFERS,), results=(result("not-reproduced", "1"),))


def test_an_unproven_no_is_no_answer_and_is_written_as_it_was():
    merged = merge([OLD_NO])
    assert merged.results[0].verdict == "completed"
    assert files.encode(merged) == files.encode(OLD_NO)
    assert merge([merged, OLD_NO]) == merged


def test_a_migrated_result_that_has_changed_since_is_written_as_it_is_now():
    (old,) = merge([OLD_NO]).results
    written = files.encode(ResultSet(results=(replace(old, verdict=Verdict.REPRODUCED),)))
    assert b'"verdict":"reproduced"' in written
    assert b"migration" not in written


def test_the_options_of_a_users_packages_are_recovered_from_their_title():
    old = replace(result("completed", "1"), requirements="req.txt 0a1b2c3d with a>1, <2, tqdm")
    (current,) = merge([ResultSet(results=(old,))]).results
    assert current.package_options == ("-r", "req.txt", "--with", "a>1, <2", "--with", "tqdm")
