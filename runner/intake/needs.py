"""Finds what a report's bug needs beyond an offline CPU cell."""

import re

from runner.intake.candidates import Need, Resource
from runner.judge import lacks, messages
from runner.model.observation import Observation

_MAC = re.compile(
    r"\bmetal\b|apple silicone?|\b(?:Apple )?M[1-4](?: (?:Pro|Max|Ultra|Mac\w*|chip))|Apple M[1-4]"
    r"|\bon (?:an? )?(?:M[1-4]|mac\w*)\b",
    re.I,
)
_SIGN_OF_A_MAC = re.compile(
    r"tensorflow[-_]m(?:etal|acos)|libmetal|Apple M[1-4]|\bM[1-4] (?:Pro|Max|Ultra|Mac)|OS platform.{0,30}\s+mac ?os",
    re.I,
)
_GPU = re.compile(r"\bGPUs?\b|\bCUDA\b|\bcuDNN\b|\bNCCL\b|TensorRT|\bon the card\b", re.I)
_ALSO_ON_CPU = re.compile(
    r"\bboth (?:the )?[CG]PU and|[CG]PU or [CG]PU|\b(?:without|no) (?:a )?(?:GPU|CUDA)|CPU[- ]only"
    r"|\bon (?:the )?CPU\b(?! and| vs)",
    re.I,
)
_ONLY_ON_GPU = re.compile(
    r"\b(?:fine|works?|worked|correct\w*|ok|passes|no (?:error|problem|issue)s?)(?: \w+){0,2} (?:on|with"
    r"|using) (?:the |a )?CPU"
    r"|\bon (?:the |a )?CPU,? (?:it |this |everything )?(?:works|is fine|runs fine|passes)"
    r"|\bonly(?: \w+){0,2} (?:on|with) (?:the |a )?GPU|\b(?:on|with) (?:the )?GPU only|\bwith the (?:card|GPU) hidden",
    re.I,
)
_GPU_IN_CODE = re.compile(r"""^[^#\n]*(?:device|Strategy)\([^)\n]*["'](?:/?device:|/)?gpu(?::\d)?["']""", re.I | re.M)
_SIGN_OF_A_GPU = re.compile(
    r"device:GPU:\d|XLA_GPU_JIT:|CUDA_ERROR_\w+|CUDNN_STATUS_\w+|\b(?:on|with|using) (?:the |a |my )?GPUs?\b"
    r"|--gpus all",
    re.I,
)
_WINDOWS = re.compile(
    r"\b(?:on|under|in) Windows\b|\bWindows (?:1[01]|only)\b|\[Windows\]|DLL load failed|WinError", re.I
)
_SIGN_OF_WINDOWS = re.compile(
    r"OS platform.{0,30}\s+(?:Microsoft )?Win(?:dows)? ?1[01](?!.*WSL)|DLL load failed|WinError \d+", re.I
)
_DOWNLOADS = re.compile(
    r"""get_file\(|datasets\.\w+\.load_data|tfds\.load\(|hub\.(?:load|KerasLayer)|urlopen|weights=["']imagenet|["'](?:gs|s3)://"""
)


def needs_named(title: str, text: str, script: str) -> tuple[Need, ...]:
    """A form's GPU field says only what the reporter owns, so it is no sign."""
    needs = []
    gpu = _GPU_IN_CODE.search(script) or _ONLY_ON_GPU.search(text)
    gpu = gpu or (None if _ALSO_ON_CPU.search(title) else _GPU.search(title))
    mac = _MAC.search(title) or (
        gpu and _SIGN_OF_A_MAC.search(text) and re.search(r"tensorflow[-_]metal|Apple M\d", text)
    )
    if mac or gpu:
        found = mac or gpu
        assert found
        needs.append(
            Need(Resource.METAL if mac else Resource.CUDA, title if found.string == title else found[0].strip())
        )
    if _WINDOWS.search(title):
        needs.append(Need(Resource.WINDOWS, title))
    signs = {Resource.METAL: _SIGN_OF_A_MAC, Resource.CUDA: _SIGN_OF_A_GPU, Resource.WINDOWS: _SIGN_OF_WINDOWS}
    for resource, pattern in signs.items():
        if not needs and (sign := pattern.search(text)):
            needs.append(Need(resource, " ".join(sign[0].split()), is_certain=False))
    if download := _DOWNLOADS.search(script):
        needs.append(Need(Resource.NETWORK, download[0], is_certain=False))
    return tuple(needs)


def needs_shown(seen: Observation, unknown_modules: tuple[str, ...] = ()) -> tuple[Need, ...]:
    """What a run lacked, going by how it failed."""
    if seen.fault and "memory limit" in seen.fault:
        return (Need(Resource.MEMORY, seen.fault),)
    if asked := next((why for why in (*seen.overrides, *seen.omissions) if "gpu" in why.lower()), None):
        return (Need(Resource.CUDA, asked),)
    for link in (inner for outer in seen.exceptions for inner in (outer, *messages.unwrapped(outer))):
        words = f"{link.name}: {messages.essence(link.message)}"
        if lack := lacks.lack_in(link):
            return (Need(Resource(lack), words),)
        if link.name == "ModuleNotFoundError" and any(f"'{name}" in link.message for name in unknown_modules):
            return (Need(Resource.FILES, words),)
    if (
        seen.looked_for_gpu
        and seen.exceptions
        and seen.exceptions[0].name in ("IndexError", "AssertionError", "SystemError")
    ):
        return (Need(Resource.CUDA, "it looks for a GPU, and fails without one", is_certain=False),)
    return ()
