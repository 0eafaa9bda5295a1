"""Assembles the base image from conda-forge packages, so that no image registry is needed.

The image holds the tools that install.sh needs. Unless the user names a parent image, it starts
from nothing, and also gets glibc, a shell and the few files that every Linux system has.
"""

import io
import tarfile
from pathlib import Path

from runner.backends.docker import client, context
from runner.backends.docker.building import build_image
from runner.catalog.data import catalog
from runner.domain.axes import Platform
from runner.environments import conda
from runner.environments.provisioner import Provisioner
from runner.system import network
from runner.system.files import digest

EXPORT_REPOSITORY = "tfmatrix-base"
EXPORT_TAG = f"{EXPORT_REPOSITORY}:latest"
_TOOLS = ("micromamba", "uv=0.12.21", "bash", "coreutils", "libstdcxx", "libgcc", "libzlib")
_TOOLS_OF_X86_64 = ("procps-ng",)
"""Scripts that watch their own memory call `ps` or `free`."""
# Wheels expect these on the loader's default path.
_SYSTEM_LIBRARIES = ("libstdc++.so.6", "libgcc_s.so.1", "libz.so.1", "libgomp.so.1")
_SYSTEM_FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n",
    "etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "etc/nsswitch.conf": "hosts: files dns\n",
    # NVIDIA's toolkit names the driver's folder in a file of its own, or uses the usual one.
    "etc/ld.so.conf": "include /etc/ld.so.conf.d/*.conf\n",
    "etc/ld.so.conf.d/x86_64-linux-gnu.conf": "/usr/lib/x86_64-linux-gnu\n",
}


def base_hash(platform: Platform, parent: str | None) -> str:
    """Returns a digest of all that decides the image. Any edit of this file builds all anew."""
    recipe = Path(__file__).read_bytes(), (context.TEMPLATES / "base.Dockerfile.j2").read_bytes()
    return digest(
        recipe, platform, parent, catalog().conda_cutoff, Path(network.ca_bundle()).read_bytes()
    )


def build_base(
    provisioner: Provisioner, platform: Platform, parent: str | None, tag: str, network_mode: str
) -> None:
    """Installs the tools on this machine, packs them, and builds the image `tag` from that."""
    sysroot = f"sysroot_{conda.SUBDIRS[platform]}=2.28"
    tools_wanted = _TOOLS + (_TOOLS_OF_X86_64 if platform is Platform.LINUX_X86_64 else ())
    packages = conda.solve(provisioner, (*tools_wanted, sysroot), platform, catalog().conda_cutoff)
    with provisioner.scratch() as scratch:
        tools, root = scratch / "tools", scratch / "root.tar"
        conda.install(provisioner, packages, platform, tools, final_prefix="/opt/tools")
        with tarfile.open(root, "w") as archive:
            _add_tools(archive, tools, everything=parent is None)
            if parent is None:
                _add_system(archive, tools)
        dockerfile = context.render(
            "base.Dockerfile.j2", parent=parent or "scratch", label=client.LABEL
        )
        build_image(
            provisioner,
            {"Dockerfile": dockerfile.encode(), "root.tar": root},
            tag,
            {},
            network_mode,
        )


def _add_tools(archive: tarfile.TarFile, tools: Path, everything: bool) -> None:
    """Adds the tools. A parent image has its own shell, and so does not need `everything`."""
    for name in ("bin", "lib") if everything else ("bin/micromamba", "bin/uv", "lib"):
        archive.add(tools / name, f"opt/tools/{name}", filter=_anonymous)
    _add_file(archive, "opt/tools/ca.pem", Path(network.ca_bundle()).read_bytes())


def _add_system(archive: tarfile.TarFile, tools: Path) -> None:
    """Adds what makes an empty image a Linux system."""
    glibc = next(tools.glob("*-conda-linux-gnu/sysroot"))
    archive.add(glibc / "lib64", "lib64", filter=_anonymous)
    archive.add(glibc / "sbin/ldconfig", "sbin/ldconfig", filter=_anonymous)
    links = {
        "lib": "lib64",
        "bin": "opt/tools/bin",
        "usr/bin": "../opt/tools/bin",
        "usr/lib64": "../lib64",
    }
    links |= {f"lib64/{name}": f"../opt/tools/lib/{name}" for name in _SYSTEM_LIBRARIES}
    if not (tools / "bin/sh").exists():
        links["opt/tools/bin/sh"] = "bash"
    for name, destination in links.items():
        entry = tarfile.TarInfo(name)
        entry.type, entry.linkname = tarfile.SYMTYPE, destination
        archive.addfile(entry)
    for name, text in _SYSTEM_FILES.items():
        _add_file(archive, name, text.encode())
    tmp = tarfile.TarInfo("tmp")
    tmp.type, tmp.mode = tarfile.DIRTYPE, 0o1777
    archive.addfile(tmp)


def _add_file(archive: tarfile.TarFile, name: str, content: bytes) -> None:
    entry = tarfile.TarInfo(name)
    entry.size = len(content)
    archive.addfile(entry, io.BytesIO(content))


def _anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """Removes what an entry has of this machine, so that equal files make equal layers."""
    is_executable = entry.mode & 0o100
    entry.mode = 0o755 if is_executable else 0o644
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    entry.mtime = 0
    return entry
