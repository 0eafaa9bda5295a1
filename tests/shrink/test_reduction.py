import ast

from runner.shrink import statements
from runner.shrink.program import Program
from runner.shrink.reduction import Reduction


def test_a_step_that_passed_by_luck_is_undone_and_the_search_goes_on_without_it():
    reduction = Reduction(Program(ast.parse("a()\nbug()\nb()\nneeded()\nc()\n")), lambda one: "bug" in one.text)

    def strict(program):
        return "needed" in program.text

    reduction.try_each(statements.each_statement)
    assert not reduction.confirm(strict)
    assert reduction.best.text == "a()\nbug()\nb()\nneeded()\n"
    reduction.try_each(statements.each_statement)
    assert reduction.confirm(strict)
    assert reduction.best.text == "bug()\nneeded()\n"
