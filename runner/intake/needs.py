"""Finds what a report's bug needs beyond an offline CPU cell."""

import re

from runner.domain.background import Need, Resource
from runner.domain.observation import Observation
from runner.judge import errors

_APPLE_CHIP = r"apple m[1-9]\b|\bm[1-9] (?:pro|max|ultra|mac|chip)"
_IN_A_TITLE = {
    Resource.METAL: rf"\bmetal\b|apple silicon|{_APPLE_CHIP}|\bon (?:an? )?(?:m[1-9]|mac(?:os|book)?)\b",
    Resource.CUDA: r"\b(?:gpus?|cuda|cudnn|nccl|tensorrt|card|libcu(?:da|dart|dnn|blas|solver)|libnvinfer)\b",
    Resource.WINDOWS: r"\b(?:on|under|in) windows\b|\bwindows (?:1[01]|only)\b|\[windows\]|dll load failed|winerror",
}
_SIGNS = {
    Resource.METAL: rf"tensorflow[-_]m(?:etal|acos)|libmetal|{_APPLE_CHIP}|os platform.{{0,30}}\s++mac ?os",
    Resource.CUDA: r"device:gpu:\d|xla_gpu_jit:|cuda_error_\w+|cudnn_status_\w+|--gpus all"
    r"|\b(?:on|with|using) (?:the |a |my )?gpus?\b",
    Resource.WINDOWS: r"os platform.{0,30}\s++(?:microsoft )?win(?:dows)? ?1[01](?!.{0,80}wsl)"
    r"|dll load failed|winerror \d+",
}
_ALSO_ON_CPU = re.compile(
    r"\bboth (?:the )?[cg]pu and|[cg]pu or [cg]pu|\b(?:without|no) (?:a )?(?:gpu|cuda)|cpu[- ]only"
    r"|\bon (?:the )?cpu\b(?! and| vs)"
)
_ONLY_ON_GPU = re.compile(
    r"\b(?:fine|works?|worked|correct\w*|ok|passes|no (?:error|problem|issue)s?)(?: \w+){0,2} (?:on|with"
    r"|using) (?:the |a )?cpu|\bon (?:the |a )?cpu,? (?:it |this |everything )?(?:works|is fine|runs fine|passes)"
    r"|\bonly(?: \w+){0,2} (?:on|with) (?:the |a )?gpu|\b(?:on|with) (?:the )?gpu only"
)
_GPU_IN_CODE = re.compile(
    r"""(?:device|Strategy)\([^)\n]{0,80}["'](?:/?device:|/)?gpu(?::\d)?["']\)?""", re.I
)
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


def needs_named(title: str, text: str, script: str) -> tuple[Need, ...]:
    """A form's GPU field says only what the reporter owns, so it is no sign."""
    text = text.lower()
    named = {
        resource: title for resource, sign in _IN_A_TITLE.items() if re.search(sign, title.lower())
    }
    if _ALSO_ON_CPU.search(title.lower()):
        named.pop(Resource.CUDA, None)
    code = "\n".join(line for line in script.split("\n") if not line.lstrip().startswith("#"))
    if gpu := _GPU_IN_CODE.search(code) or _ONLY_ON_GPU.search(text):
        named[Resource.CUDA] = gpu[0]
    is_a_mac = (
        Resource.METAL in named or "tensorflow-metal" in text.replace("_", "-") or "apple m" in text
    )
    if is_a_mac and Resource.CUDA in named:
        named = {Resource.METAL: named.pop(Resource.CUDA)} | named
    needs = [Need(resource, words) for resource, words in named.items()]
    for resource, sign in _SIGNS.items():
        if not needs and (found := re.search(sign, text)):
            needs.append(Need(resource, " ".join(found[0].split()), is_certain=False))
    if download := next((call for call in _DOWNLOADS if call in code.replace("'", '"')), None):
        needs.append(Need(Resource.NETWORK, download, is_certain=False))
    return tuple(needs)


def needs_shown(seen: Observation, unknown_modules: tuple[str, ...] = ()) -> tuple[Need, ...]:
    """What a run lacked, going by how it failed."""
    if seen.fault and "memory limit" in seen.fault:
        return (Need(Resource.MEMORY, seen.fault),)
    if asked := next(
        (why for why in (*seen.overrides, *seen.omissions) if "gpu" in why.lower()), None
    ):
        return (Need(Resource.CUDA, asked),)
    for link in (inner for outer in seen.exceptions for inner in (outer, *errors.unwrapped(outer))):
        words = f"{link.name}: {errors.essence(link.message)}"
        if lack := errors.lack_in(link):
            return (Need(Resource(lack), words),)
        if link.name == "ModuleNotFoundError" and any(
            f"'{name}" in link.message for name in unknown_modules
        ):
            return (Need(Resource.FILES, words),)
    if (
        seen.looked_for_gpu
        and seen.exceptions
        and seen.exceptions[0].name in ("IndexError", "AssertionError", "SystemError")
    ):
        return (Need(Resource.CUDA, "it looks for a GPU, and fails without one", is_certain=False),)
    return ()
