"""Finds what a report's bug needs beyond an offline CPU cell: from its words, and from a run."""

import re

from runner.domain.background import Need, Resource
from runner.domain.observation import FaultKind, Observation, Raised
from runner.judge import errors

# The patterns for prose are matched against lower-case text.
_APPLE_CHIP = r"apple m[1-9]\b|\bm[1-9] (?:pro|max|ultra|mac|chip)"
_IN_A_TITLE = {
    Resource.METAL: (
        rf"\bmetal\b|apple silicon|{_APPLE_CHIP}|\bon (?:an? )?(?:m[1-9]|mac(?:os|book)?)\b"
    ),
    Resource.CUDA: (
        r"\b(?:gpus?|cuda|cudnn|nccl|tensorrt|card|libcu(?:da|dart|dnn|blas|solver)|libnvinfer)\b"
    ),
    Resource.WINDOWS: (
        r"\b(?:on|under|in) windows\b|\bwindows (?:1[01]|only)\b|\[windows\]"
        r"|dll load failed|winerror"
    ),
}
"""Hardware that a title names is what the report is about."""
_IN_THE_BODY = {
    Resource.METAL: (
        rf"tensorflow[-_]m(?:etal|acos)|libmetal|{_APPLE_CHIP}|os platform.{{0,30}}\s++mac ?os"
    ),
    Resource.CUDA: (
        r"device:gpu:\d|xla_gpu_jit:|cuda_error_\w+|cudnn_status_\w+|--gpus all"
        r"|\b(?:on|with|using) (?:the |a |my )?gpus?\b"
    ),
    Resource.WINDOWS: (
        r"os platform.{0,30}\s++(?:microsoft )?win(?:dows)? ?1[01](?!.{0,80}wsl)"
        r"|dll load failed|winerror \d+"
    ),
}
"""These are mere signs. A form's GPU field is not even that: it says what the reporter owns."""
_ALSO_ON_CPU = re.compile(
    r"\bboth (?:the )?[cg]pu and|[cg]pu or [cg]pu|\b(?:without|no) (?:a )?(?:gpu|cuda)|cpu[- ]only"
    r"|\bon (?:the )?cpu\b(?! and| vs)"
)
_ONLY_ON_GPU = re.compile(
    # "It works fine on the CPU."
    r"\b(?:fine|works?|worked|correct\w*|ok|passes|no (?:error|problem|issue)s?)(?: \w+){0,2}"
    r" (?:on|with|using) (?:the |a )?cpu"
    # "On the CPU, it works."
    r"|\bon (?:the |a )?cpu,? (?:it |this |everything )?(?:works|is fine|runs fine|passes)"
    # "It only happens on a GPU."
    r"|\bonly(?: \w+){0,2} (?:on|with) (?:the |a )?gpu|\b(?:on|with) (?:the )?gpu only"
)
_GPU_IN_CODE = re.compile(
    r"""(?:device|Strategy)\([^)\n]{0,80}["'](?:/?device:|/)?gpu(?::\d)?["']\)?""", re.IGNORECASE
)
"""A GPU as the argument of `tf.device` or of a distribution strategy."""
_DOWNLOADS = (
    "get_file(",
    "tfds.load(",
    "hub.load(",
    "hub.KerasLayer(",
    "urlopen(",
    'weights="imagenet',
    '"gs://',
    '"s3://',
)
_ERRORS_FOR_NO_GPU = ("IndexError", "AssertionError", "SystemError")
"""What a script raises when it takes the first of no GPUs, or checks that there is one."""


def needs_named(title: str, text: str, script: str) -> tuple[Need, ...]:
    """Returns the needs that a report's words and code suggest, the surest first."""
    text = text.lower()
    code = "\n".join(line for line in script.split("\n") if not line.lstrip().startswith("#"))
    needs = _stated_hardware(title, text, code) or _hinted_hardware(text)
    double_quoted = code.replace("'", '"')
    downloads = [call for call in _DOWNLOADS if call in double_quoted]
    if downloads:
        needs.append(Need(Resource.NETWORK, downloads[0], is_certain=False))
    return tuple(needs)


def needs_shown(run: Observation, unknown_modules: tuple[str, ...] = ()) -> tuple[Need, ...]:
    """Returns what a run lacked, going by how it failed. That is one need, or none."""
    if run.fault and run.fault_kind is FaultKind.MEMORY_LIMIT:
        return (Need(Resource.MEMORY, run.fault),)
    if reason := run.why_it_needs_a_gpu:
        return (Need(Resource.CUDA, reason),)
    for outer in run.exceptions:
        for error in (outer, *errors.unwrapped(outer)):
            if resource := _resource_lacking(error, unknown_modules):
                return (Need(resource, f"{error.name}: {errors.essence(error.message)}"),)
    if run.looked_for_gpu and run.exceptions and run.exceptions[0].name in _ERRORS_FOR_NO_GPU:
        return (Need(Resource.CUDA, "it looks for a GPU, and fails without one", is_certain=False),)
    return ()


def _stated_hardware(title: str, text: str, code: str) -> list[Need]:
    """Returns the hardware that the title names, the code asks for, or the text insists on."""
    words_for = {}
    for resource, pattern in _IN_A_TITLE.items():
        if re.search(pattern, title.lower()):
            words_for[resource] = title
    if _ALSO_ON_CPU.search(title.lower()):
        words_for.pop(Resource.CUDA, None)
    if gpu := _GPU_IN_CODE.search(code) or _ONLY_ON_GPU.search(text):
        words_for[Resource.CUDA] = gpu[0]

    mentions_a_mac = "tensorflow-metal" in text.replace("_", "-") or "apple m" in text
    if Resource.CUDA in words_for and (Resource.METAL in words_for or mentions_a_mac):
        # On a Mac, "the GPU" is Apple's.
        gpu_words = words_for.pop(Resource.CUDA)
        words_for = {Resource.METAL: gpu_words, **words_for}
    return [Need(resource, words) for resource, words in words_for.items()]


def _hinted_hardware(text: str) -> list[Need]:
    """Returns the first kind of hardware of which the text has a sign, if there is one."""
    for resource, pattern in _IN_THE_BODY.items():
        if sign := re.search(pattern, text):
            return [Need(resource, " ".join(sign[0].split()), is_certain=False)]
    return []


def _resource_lacking(error: Raised, unknown_modules: tuple[str, ...]) -> Resource | None:
    if lack := errors.lack_in(error):
        return Resource(lack)
    names_an_unknown_module = any(f"'{module}" in error.message for module in unknown_modules)
    if error.name == "ModuleNotFoundError" and names_an_unknown_module:
        return Resource.FILES
    return None
