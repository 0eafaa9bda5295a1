"""The package to blame and the smallest upgrade, against packages whose truth is known."""

from types import SimpleNamespace

import pytest

from runner.domain.result import Cause
from runner.domain.symptom import Symptom
from runner.triage.causes import smallest_upgrade, with_culprits
from runner.triage.comment.document import comment
from tests.triage.test_claims import outcome, result


class Keras:
    """Versions 1 to 9 of Keras, of which `fixed_in` and the later ones are without the bug."""

    def __init__(self, fixed_in, newest_allowed=9, wrong_otherwise=()):
        self.fixed_in = fixed_in
        self.newest_allowed = newest_allowed
        self.wrong_otherwise = wrong_otherwise

    def versions(self, package):
        return [str(number) for number in range(1, 10)]

    def resolves(self, release, pins):
        return int(pins["keras"]) <= self.newest_allowed

    def run(self, release, pins):
        return self.result(release, int(pins["keras"]), pins=dict(pins))

    def result(self, release, keras, **fields):
        if keras in self.wrong_otherwise:
            fields["cause"] = Cause.CHANGED
        packages = {"tensorflow": release, "keras": str(keras)}
        return result(release, keras < self.fixed_in, packages=packages, **fields)


@pytest.mark.parametrize(
    ("keras", "install"),
    [
        (Keras(fixed_in=4), {"keras": "4"}),
        (Keras(fixed_in=4, wrong_otherwise=[4, 5]), {"keras": "6"}),
        (Keras(fixed_in=7, newest_allowed=6), {"tensorflow": "2.11.0", "keras": "9"}),
    ],
    ids=["the-first-fixed-version", "not-one-that-only-changed", "else-a-newer-tensorflow"],
)
def test_the_smallest_upgrade(keras, install):
    own, fixed_release = keras.result("2.9.0", 2), keras.result("2.11.0", 9)
    upgrade = smallest_upgrade(
        own, [], fixed_release, keras, lambda run: run.cause is Cause.CORRECT
    )
    assert upgrade.install == install


def blamed(older_release):
    keras = Keras(fixed_in=4)
    results = keras.result(older_release, 2), keras.result("2.11.0", 9)
    runs = SimpleNamespace(with_other_packages=lambda side: keras)
    return with_culprits(outcome(*results, symptom=Symptom(raises="KeyError")), runs)


def test_the_comment_names_the_version_that_fixed_it():
    text = comment(blamed("2.10.0"), "")
    assert text.startswith("**Fixed in Keras 4")
    assert "with keras 3 in place of 9, TensorFlow 2.11.0 has the bug" in text


def test_nothing_is_swapped_across_a_gap_in_the_releases():
    assert blamed("2.8.0").swaps == []
