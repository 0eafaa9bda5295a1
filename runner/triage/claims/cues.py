"""The words by which a report says what it says. The logic is with the claims that use them.

A `Cue` is a list of phrases. In a phrase, `*` stands for any ending of a word, `_` for up to three
words, and `not` also for "n't".
"""

import re

_APOSTROPHE = r"['\u2019]"


class Cue:
    """A list of phrases, written with commas between them. Their case does not matter."""

    def __init__(self, phrases: str) -> None:
        self.pattern = "|".join(_as_pattern(phrase.strip()) for phrase in phrases.split(","))
        self._compiled = re.compile(self.pattern, re.IGNORECASE)

    def within(self, text: str) -> bool:
        """Says whether one of the phrases stands anywhere in the text."""
        return bool(self._compiled.search(text))

    def opens(self, text: str) -> bool:
        """Says whether the text starts with one of the phrases, after any bullet or `#`."""
        return bool(self._compiled.match(text.lstrip(" #*-•>(")))


def _as_pattern(phrase: str) -> str:
    """Returns a regular expression that matches the phrase as whole words."""
    pattern = re.escape(phrase)
    # The repeats are bounded, so that a hostile report cannot make a search slow.
    pattern = pattern.replace(r"\ _\ ", r"(?: \S{1,40}){0,3} `?")
    pattern = pattern.replace(r"\*", r"\w{0,40}")
    if phrase.startswith("not "):
        pattern = rf"(?:\bnot|n{_APOSTROPHE}t)" + pattern.removeprefix("not")
    else:
        pattern = rf"\b{pattern}"
    pattern = pattern.replace(r"\ not", rf"(?: not|n{_APOSTROPHE}t)")
    return pattern + r"(?!\w)"


# The headings of issue forms, and the words that start or end a section on what is expected.
HEADING = Cue("""
    describe the, expected behavio*, expected output*, expected result*, expected value*,
    current behavio*, actual behavio*, actual output*, actual result*, observed behavio*,
    standalone code, code to reproduce, steps to reproduce, relevant log*, other info*
""")
EXPECTED = Cue("expect*, desired, correct")
OUTPUT = Cue("actual, observed, output*, result*, prints")
TURNS_BACK = Cue("but, however, instead, actual*, currently")

# What turns a sentence from what happens to what is wanted, and back.
WANT = Cue("""
    should, ought, must, expect*, supposed, want*, would, desired, instead of, rather than,
    used to, by hand, the right, the true, mathematically, previously, older version*,
    earlier version*, before the upgrade
""")
GAVE = Cue("printed, gave, returned, produced, showed, yielded, was, were")
APPROVAL = Cue("as expected, as it should, is expected, correct*, rightly, is right, ok, fine")
LIBRARY = Cue("""
    tensorflow, tf, keras, numpy, np, scipy, torch, pytorch, jax, sklearn, scikit*, pandas,
    reference
""")
CONTRAST = Cue("""
    should not, should never, not _ expect*, not _ correct*, but, while, whereas, however,
    although, yet, instead, actual*, currently, got, i get, we get, now, wrong*, incorrect*,
    unexpected*
""")

# A value is what the script gives, or should give, if a word of GIVES stands before it with only
# fillers between. A number before any word but a conjunction counts something, and is no value.
GIVES = Cue("""
    get*, got, give*, gave, return*, output*, print*, answer*, produc*, yield*, show*, result*,
    becom*, out, evaluat*, actual*, observed, gradient*, loss, value*, should, ought, expect*,
    supposed, instead, than, correct, must, want*
""")
FILLER = Cue("""
    a, an, the, just, only, all, always, still, back, of, as, be, is, are, was, to, in, me, not,
    tensor, shape
""")
CONJUNCTION = Cue("""
    and, but, for, instead, when, with, while, where*, which, rather, not, because, since, from
""")

# The labels that a script prints before a value.
REFERENCE_LABEL = Cue("""
    numpy*, np, np_*, scipy*, torch*, pytorch*, sklearn*, ref, reference, expect*, correct, want*
""")
INPUT_LABEL = Cue("input*, x, original, before, given, version")
MODE_LABEL = Cue("eager*, graph*, *compil*, xla*, jit*, *function*, cpu*, gpu*, with, without")
AGREEMENT_LABEL = Cue("""
    equal*, same, close, allclose, match*, consistent, agree*, correct, ok, pass*
""")
COMPARISON_CALL = Cue("allclose, isclose, array_equal, equal, reduce_all")
TIMING_LABEL = Cue("s, ms, sec, secs, seconds, time, took, elapsed, version")

# What is said to go wrong.
FAILS = Cue("""
    fail*, raises, throws, error*, exception, breaks, broke*, crash*, not work*, stopped work*,
    longer work*, cannot, can not, can't, unable to, refus*, unsupported, not support*
""")
NOT_FOUND = Cue("""
    not found, not find, cannot find, cannot open, not open, not load, no such, not exist
""")
API_MOVED = Cue("""
    has no attribute, unexpected keyword, unrecognized keyword*, positional argument*
""")
IS_WRONG = Cue("""
    wrong*, incorrect*, inaccura*, inconsisten*, differ*, mismatch*, disagree*, discrepanc*,
    unexpected*
""")
ABOUT_VALUES = Cue("nan, inf, returns, outputs, gives, result*, value*")
COMPARES = Cue("""
    same, equal*, match*, identical, agree*, consistent*, inconsisten*, differ*, mismatch*,
    disagree*
""")

# A comment calls a statement the working one if it has a word of WORKS, and none of DOES_NOT.
WORKS = Cue("work, works, working, ok, fine, valid")
DOES_NOT = Cue("not _ work*, not ok, no, never, but, should, used to, stop*, fail*, error")

# An error is said to be missing. All but NO_ERROR count only in a title, and OTHER_COMPLAINT
# overrules those.
NO_ERROR = Cue("""
    silently accept*, silently ignor*, silently allow*, silently pass*, silently succeed*,
    silently run*, should _ raise*, should _ throw*, should _ error, should fail, should reject,
    should refuse, should be rejected, ought to raise, expected to raise, expected to throw,
    expected to fail, expect _ *error, not raise*, not throw*, fails to raise, fails to throw,
    never raise*, nothing is raised, no _ *error is, no _ *error was, no exception is,
    should not be allowed, should not be accepted
""")
NO_ERROR_IN_TITLE = Cue("""
    silently, allows, accepts, lets _ through, no *error, without _ *error, missing *error,
    no exception, without _ exception, missing _ validation, missing _ check*, lack* _ validation,
    lack* _ check*, no _ validation, not check*, not validate*
""")
OTHER_COMPLAINT = Cue("""
    wrong*, incorrect*, stop*, fail*, crash*, exit*, longer, only, error message*
""")
INVALID = Cue("invalid, illegal, incompatible, out of range, out-of-range, out of bounds")
SUCCEEDS = Cue("can be, can work, can run, succeed*, accepted, works, passes, is allowed")

# Endings other than an exception, warnings, and what needs a measurement.
CRASHES = Cue("crash*, abort*, core dump*, kernel die*, kernel restart*, kill* the, process die*")
SIGNALS = {
    "SIGSEGV": Cue("segmentation fault, segfault*, seg fault, sigsegv, code 139, code -11"),
    "SIGFPE": Cue("floating point exception, floating-point exception, sigfpe, code 136, code -8"),
    "SIGABRT": Cue("""
        aborted (core dumped), error: aborted, abort trap, sigabrt, check failed:, check-fail*,
        check failure, non-ok-status, terminate called, code 134, code -6
    """),
    "SIGBUS": Cue("bus error, sigbus"),
}
HANGS = Cue("""
    hang, hangs, hanging, deadlock*, freezes, get* stuck, is stuck, infinite loop, never returns,
    never finishes, never ends, never terminates, KeyboardInterrupt
""")
ENDLESS = Cue("""
    infinite* loop*, loop* forever, 100% cpu, never returns, never finishes, never ends,
    never terminates
""")
WARNS = Cue("warn*, spam*, noisy, error log*")
LEAKS = Cue("""
    leak, leaks, leaking, leakage, memory _ grow*, memory _ increas*, memory _ climb*,
    ram _ grow*, memory _ accumulat*, ram _ increas*, growing memory, increasing memory
""")
SLOWER = Cue("""
    slower, slowdown, slow-down, performance regression, performance degradation, times as long
""")

# The modes and devices between which values may differ.
XLA = Cue("xla, jit*")
GRAPH = Cue("tf.function, graph mode, graph execution, autograph, grappler")
CPU = Cue("cpu*")
GPU = Cue("gpu*")

# Words that two errors, or an error and a title, share without being about the same thing.
COMMON_WORD = Cue("""
    tensor*, keras, python, numpy, math, raw*, ops, layer*, model*, function*, call*, wrap*,
    *handler, *execute*, module, main, init, print, constant, name, value*, input*, type, dtype,
    data, argument*, node, device, *error*, exception, rais*, invalid, received, expected, should,
    could, cannot, must, does, with*, when, that, this, from, have, into, than, only, the, and,
    for, not, but, are, was, has, can, got, get, its, any, all, use*
""")
