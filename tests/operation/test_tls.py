"""Temporal behind a TLS front that, like Temporal Cloud, takes a client certificate or an API key."""

import asyncio
import ssl
from contextlib import asynccontextmanager, suppress

import hpack
import pytest
import trustme

from cli.runtime.ports import LOOPBACK
from turnout.core.errors import Unavailable
from turnout.core.settings import Settings
from worker.temporal import Temporal

PREFACE_BYTES, FRAME_HEAD_BYTES, HEADERS_FRAME = 24, 9, 1


@asynccontextmanager
async def tls_front(temporal, authority, *, mutual):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("temporal.test").configure_cert(context)
    context.set_alpn_protocols(["h2"])
    if mutual:
        authority.configure_trust(context)
        context.verify_mode = ssl.CERT_REQUIRED
    sent, writers = bytearray(), []

    async def pass_on(reader, writer, record):
        writers.append(writer)
        with suppress(OSError):
            while data := await reader.read(65536):
                record += data
                writer.write(data)

    async def serve(reader, writer):
        back_reader, back_writer = await asyncio.open_connection(*temporal.address.split(":"))
        await asyncio.gather(pass_on(reader, back_writer, sent), pass_on(back_reader, writer, bytearray()))

    server = await asyncio.start_server(serve, LOOPBACK, 0, ssl=context)
    try:
        yield f"{LOOPBACK}:{server.sockets[0].getsockname()[1]}", sent
    finally:
        server.close()
        for writer in writers:
            writer.transport.abort()


def first_headers(sent):
    frames = bytes(sent[PREFACE_BYTES:])
    while True:
        end = FRAME_HEAD_BYTES + int.from_bytes(frames[:3])
        if frames[3] == HEADERS_FRAME:
            return dict(hpack.Decoder().decode(frames[FRAME_HEAD_BYTES:end]))
        frames = frames[end:]


@pytest.fixture
def authority():
    return trustme.CA()


@pytest.fixture
def trusting(authority, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return {"temporal_tls_ca_file": tmp_path / "ca.pem", "temporal_tls_server_name": "temporal.test"}


async def test_an_api_key_is_sent_and_only_to_a_trusted_server(on_sqlite, authority, trusting):
    async with tls_front(on_sqlite.temporal, authority, mutual=False) as (address, sent):
        cloud = {"temporal_address": address, "temporal_api_key": "the-key"}
        with pytest.raises(Unavailable, match="over TLS"):
            await Temporal(Settings(**cloud)).ping()
        assert not sent

        await Temporal(Settings(**cloud, **trusting)).ping()
        assert first_headers(sent)["authorization"] == "Bearer the-key"


async def test_a_client_certificate_is_presented(on_sqlite, authority, trusting, tmp_path):
    client = authority.issue_cert("turnout.test")
    own = {"temporal_tls_cert_file": tmp_path / "cert.pem", "temporal_tls_key_file": tmp_path / "key.pem"}
    client.cert_chain_pems[0].write_to_path(own["temporal_tls_cert_file"])
    client.private_key_pem.write_to_path(own["temporal_tls_key_file"])
    async with tls_front(on_sqlite.temporal, authority, mutual=True) as (address, sent):
        await Temporal(Settings(temporal_address=address, **trusting, **own)).ping()
        assert sent
