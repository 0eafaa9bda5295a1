"""A cell's container, with the harness as its first process. Jobs and their files travel over its standard input."""

import contextlib
import io
import socket
from collections.abc import Iterator
from typing import Any

import docker
from docker.utils.socket import STDOUT, SocketError, frames_iter

from runner.backends import harness_files
from runner.backends.docker import client, context
from runner.backends.gpus import Gpu
from runner.backends.protocol import Limits
from runner.model.axes import Mode

_SCRATCH = "/tmp/tfmatrix"
_HARNESS = "/opt/harness"


def host_settings(limits: Limits, gpu: Gpu | None) -> dict[str, Any]:
    requests = [docker.types.DeviceRequest(device_ids=[gpu.id], capabilities=[["gpu"]])] if gpu else None
    return {
        "network_mode": "none",
        "read_only": True,
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
        "mem_limit": limits.memory,
        "memswap_limit": limits.memory,
        "pids_limit": limits.processes,
        # What is written here counts as memory, so the one limit covers it.
        "tmpfs": {"/tmp": f"rw,exec,mode=1777,size={2 * limits.memory}"},
        "shm_size": 2 * limits.memory,
        "log_config": docker.types.LogConfig(type="none"),
        "device_requests": requests,
    }


def _harness_archive() -> bytes:
    """The harness is no part of the image, so that a new version of it costs no build."""
    archive = io.BytesIO()
    context.write_archive(harness_files.sources(), archive)
    return archive.read()


class ContainerChannel:
    def __init__(
        self,
        api: docker.APIClient,
        image: str,
        labels: dict[str, str],
        variables: dict[str, str],
        limits: Limits,
        gpu: Gpu | None,
    ) -> None:
        self.paths = {f"{_SCRATCH}/work/": "", _SCRATCH: "<run>"}
        self.paths |= {f"/opt/{name}/": f"<{name}>/" for name in ("env", "python", "harness")}
        self._api = api
        self._last_words = b""
        with client.engine_errors("starting a container"):
            self._id = api.create_container(
                image,
                entrypoint=["/opt/env/bin/python", f"{_HARNESS}/__main__.py"],
                command=["serve", _SCRATCH, "container"],
                user="65534:65534",
                hostname="tfmatrix",
                stdin_open=True,
                labels=labels,
                environment={**harness_files.machine_variables(), **variables, "TFMATRIX_MODE": Mode.AS_WRITTEN},
                volumes=[_HARNESS],  # It belongs to root, so no script can change the harness for the next.
                use_config_proxy=False,  # A proxy's address may hold a password.
                host_config=api.create_host_config(**host_settings(limits, gpu)),
            )["Id"]
            try:
                api.put_archive(self._id, _HARNESS, _harness_archive())
                self._stream: Any = api.attach_socket(self._id, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
                api.start(self._id)
            except BaseException:
                client.remove_container(api, self._id)
                raise
        self._socket = getattr(self._stream, "_sock", self._stream)
        self._frames: Iterator[tuple[int, bytes]] = frames_iter(self._stream, tty=False)

    def exchange(self, request: bytes) -> bytes:
        answer = b""
        with contextlib.suppress(OSError, SocketError, ValueError):
            self._socket.sendall(request)
            for stream, data in self._frames:
                if stream != STDOUT:
                    self._last_words = (self._last_words + data)[-2000:]
                elif (answer := answer + data).endswith(b"\n"):
                    return answer
        return b""

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> str:
        try:
            state = self._api.inspect_container(self._id)["State"]
            last_words = self._last_words.decode(errors="replace").strip().rpartition("\n")[2]
            ending = "it reached the runner's memory limit" if state["OOMKilled"] else "its container ended"
        except docker.errors.NotFound:
            last_words, ending = "", "its container was removed"
        except client.FAILURES:
            last_words, ending = "", "the Docker engine stopped answering"
        client.remove_container(self._api, self._id)
        self._stream.close()
        self._socket.close()
        return last_words or ending
