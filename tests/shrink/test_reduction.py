import ast

from runner.shrink import passes
from runner.shrink.program import Program
from runner.shrink.reduction import Reduction


def test_a_step_that_passed_by_luck_is_undone_and_the_search_goes_on_without_it():
    reduction = Reduction(
        Program(ast.parse("a()\nbug()\nb()\nneeded()\nc()\n")), lambda one: "bug" in one.text
    )

    def strict(program):
        return "needed" in program.text

    reduction.try_each(passes.each_statement)
    assert not reduction.confirm(strict)
    assert reduction.best.text == "a()\nbug()\nb()\nneeded()\n"
    reduction.try_each(passes.each_statement)
    assert reduction.confirm(strict)
    assert reduction.best.text == "bug()\nneeded()\n"


def test_a_large_cut_that_was_refused_is_tried_again_once_the_program_has_changed():
    code = "def extra():\n" + "    work()\n" * 5 + "bug([main(), extra()])\ncheck()\n"
    reduction = Reduction(
        Program(ast.parse(code)),
        lambda one: "main" in one.text and ("extra" in one.text or "check" not in one.text),
    )
    reduction.try_each(passes.optional_parts)
    reduction.try_together(lambda one: list(passes.each_statement(one))[:1])
    assert "extra" in reduction.best.text
    reduction.retry_large(passes.optional_parts)
    assert reduction.best.text == "bug([main()])\n"
