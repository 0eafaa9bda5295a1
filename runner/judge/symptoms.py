"""Whether a run showed a symptom."""

from runner.judge import messages
from runner.model.case import Header, Symptom
from runner.model.observation import Observation, Raised, Recording


def shows(observation: Observation, symptom: Symptom) -> bool:
    if symptom.hangs and not observation.timed_out:
        return False
    if symptom.signal and symptom.signal != observation.signal:
        return False
    if not all(_printed(observation, text) for text in _texts_in_output(symptom)):
        return False
    message = None if _dies_unraised(symptom) else symptom.message
    if symptom.raises or message:
        links = [inner for link in observation.exceptions for inner in (link, *messages.unwrapped(link))]
        return any(_matches(link, symptom.raises, message) for link in links)
    return True


def behaves(observation: Observation, correct: Symptom | None) -> bool:
    """Right output followed by a crash is not right behaviour, unless `correct` names that ending."""
    names_ending = correct is not None and bool(correct.raises or correct.message or correct.signal or correct.hangs)
    return (names_ending or observation.ran_to_end) and (correct is None or shows(observation, correct))


def recording_for(header: Header) -> Recording:
    return Recording(needles=tuple(needles(header)))


def needles(header: Header) -> list[str]:
    """What the harness must look for as output streams by."""
    return [text for symptom in (header.symptom, header.correct) if symptom for text in _texts_in_output(symptom)]


def can_be_judged(observation: Observation, header: Header) -> bool:
    """False where a needle is new, and might have been in the part of the output that was not kept."""
    searched = dict(observation.searched)
    return not observation.truncated or all(text in searched or _printed(observation, text) for text in needles(header))


def _dies_unraised(symptom: Symptom) -> bool:
    return not symptom.raises and bool(symptom.signal or symptom.hangs)


def _texts_in_output(symptom: Symptom) -> list[str]:
    return list(filter(None, (symptom.prints, symptom.message if _dies_unraised(symptom) else None)))


def _printed(observation: Observation, text: str) -> bool:
    streams = (observation.stdout, observation.stderr)
    in_kept = any(text in stream or text in messages.without_colour(stream) for stream in streams)
    return in_kept or dict(observation.searched).get(text, False)


def _matches(link: Raised, raises: str | None, message: str | None) -> bool:
    if raises and not any(_is_named(dotted, raises) for dotted in link.types):
        return False
    return not message or messages.folded(message) in messages.folded(
        "\n".join(messages.lines_without_frames(link.message))
    )


def _is_named(dotted: str, wanted: str) -> bool:
    """Classes move between modules from release to release, and have public aliases: only the last name counts."""
    return dotted.rpartition(".")[2] == wanted.rpartition(".")[2]
