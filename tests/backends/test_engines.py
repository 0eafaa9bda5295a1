"""The ways in which engines and their clients differ, as far as they show with no such engine."""

import io
import socket
import struct
from types import SimpleNamespace

from runner.backends.docker import client, context
from runner.backends.docker.backend import Images
from runner.backends.docker.client import Engine
from runner.domain.axes import Cell, Mode, Platform, Target, Variant
from runner.domain.environment import Lock
from runner.system.cache import Cache
from tests import support


def test_frames_are_read_without_polling_the_socket():
    data = b"".join(
        struct.pack(">BxxxL", source, len(text)) + text
        for source, text in ((1, b"out"), (2, b"err"))
    )
    assert list(client.frames(io.BytesIO(data))) == [(1, b"out"), (2, b"err")]


def test_podmans_names_for_our_images_are_recognized():
    image = {"RepoTags": [f"docker.io/library/tfmatrix-{Cache().id}:2.9.3--abc"], "Size": 7}
    (item,) = Images(SimpleNamespace(images=lambda **_: [image]), Cache()).inventory()
    assert (item.name, item.size) == ("image-2.9.3", 7)


def test_docker_29s_image_store_and_build_errors_are_understood():
    assert (
        Engine(
            {"DriverStatus": [["driver-type", "io.containerd.snapshotter.v1"]]}, {}, True
        ).disk_per_layer_byte
        == 2.4
    )
    assert client.failure_in({"errorDetail": {"message": "no space"}}) == "no space"


def test_an_ssh_engine_that_does_not_answer_is_named_and_is_no_missing_library(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        host = f"ssh://nobody@127.0.0.1:{server.getsockname()[1]}"
    done = support.tfmatrix("doctor", DOCKER_HOST=host, HOME=tmp_path)
    assert "no Docker engine answers at ssh://" in done.stdout
    assert "Unable to connect" in done.stdout


def test_a_build_calls_no_credential_helper(engine, tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"credsStore": "absent"}')
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    messages = list(
        client.connect().build(
            fileobj=io.BytesIO(b"FROM scratch\nCOPY absent /\n"), decode=True, forcerm=True
        )
    )
    assert "absent" in client.failure_in(messages[-1])


def test_the_images_of_every_layout_are_listed_with_their_own_size_and_from_the_top_down():
    sizes = {
        "base--1": 100,
        "python-a--2": 200,
        "2.9.3-b--2": 1200,
        "2.9.3-b-with-c--2": 1210,
        "2.8.4-d--0": 1100,
    }
    sizes["2.9.3-b--0"] = 1400  # As an earlier runner built it.
    images = [
        {"RepoTags": [f"tfmatrix-{Cache().id}:{tag}"], "Size": size} for tag, size in sizes.items()
    ]
    items = Images(SimpleNamespace(images=lambda **_: images), Cache()).inventory()
    assert [item.name.removeprefix("image-") for item in items] == [
        "2.9.3-b-with-c",
        "2.8.4-d",
        "2.9.3-b",
        "python-a",
        "base",
    ]
    assert (items[0].size, items[2].size) == (10, 2600)


def test_a_login_in_an_address_stays_out_of_the_dockerfile_and_the_label():
    variant = Variant(env=(("DATABASE", "postgres://me:made-up-word@example.test/db"),))
    lock = Lock(name="a", hash="0", python=(), toolkit=(), requirements="", wheel=None, packages={})
    written = context.dockerfile(
        Cell("2.9.3", Target.CPU, Platform.LINUX_X86_64, Mode.EAGER, variant), lock
    )
    assert "made-up-word" not in written + str(variant)
    assert "Left out, for `docker run --env`: DATABASE" in written
