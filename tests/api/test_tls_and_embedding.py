import ssl

import grpc
from cryptography import x509

from baccarat import Access, add_services
from baccarat.api.access import Role, new_api_key
from baccarat.client.connection import Connection
from baccarat.v1 import game_pb2, game_pb2_grpc
from tests.support.calls import play_request, refused
from tests.support.certificates import Authority
from tests.support.server import Server, run
from tests.support.waiting import wait_until

LIST_TABLES = game_pb2.ListTablesRequest()


def test_mutual_tls_admits_only_its_own_authoritys_certificates(sqlite_site, tmp_path):
    authority = Authority(tmp_path)
    cert, key = authority.issue("server")
    ours, theirs = authority.issue("client"), Authority(tmp_path, "other").issue("stranger")
    with Server(*sqlite_site.flags, "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", authority.cert) as server:
        trusting = {"tls_ca": authority.cert}
        for options in ({}, trusting, {**trusting, "tls_cert": theirs[0], "tls_key": theirs[1]}):
            with Connection(server.address, **options) as connection:
                assert refused(connection.game.ListTables, LIST_TABLES).code is grpc.StatusCode.UNAVAILABLE
        flags = ["--tls-ca", authority.cert, "--tls-client-cert", ours[0], "--tls-client-key", ours[1]]
        assert "round 1" in run("play", "--server", server.address, *flags, "--player", "a", "--bet", "tie=20").stdout


def test_plain_tls_and_a_key_that_does_not_fit(sqlite_site, tmp_path):
    authority = Authority(tmp_path)
    cert, key = authority.issue("server")
    with (
        Server(*sqlite_site.flags, "--tls-cert", cert, "--tls-key", key) as server,
        Connection(server.address, tls_ca=authority.cert) as connection,
    ):
        assert len(connection.game.ListTables(LIST_TABLES).tables) == 2
    failed = run("serve", *sqlite_site.flags, "--tls-cert", cert, "--tls-key", authority.issue("other")[1], expect=2)
    assert "not a PEM certificate and its unencrypted key" in failed.stderr


def test_a_renewed_certificate_is_served_on_both_ports_once_its_key_fits(sqlite_site, tmp_path):
    old, new = Authority(tmp_path, "old"), Authority(tmp_path, "new")
    (cert, key), renewed = old.issue("server"), new.issue("renewed")
    with Server(*sqlite_site.flags, "--tls-cert", cert, "--tls-key", key) as server:

        def issuers():
            """Of what each port shows to a new connection."""
            shown = (ssl.get_server_certificate(address.rsplit(":", 1)) for address in ports)
            return [x509.load_pem_x509_certificate(each.encode()).issuer.rfc4514_string() for each in shown]

        ports = server.address, server.http.removeprefix("https://")
        with Connection(server.address, tls_ca=old.cert) as connection:
            assert connection.game.ListTables(LIST_TABLES).tables
            renewed[0].replace(cert)
            wait_until(lambda: "reloading the TLS certificate failed" in server.log())
            assert issuers() == ["CN=old"] * 2
            renewed[1].replace(key)
            wait_until(lambda: issuers() == ["CN=new"] * 2)
            assert connection.game.ListTables(LIST_TABLES).tables


async def test_the_services_join_a_hosts_own_server(house):
    key, key_hash = new_api_key(Role.PLAY)
    server, access = grpc.aio.server(), Access([key_hash])
    assert "baccarat.v1.GameService" in add_services(server, house, access)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        play = game_pb2_grpc.GameServiceStub(channel).PlayRound
        assert await play(play_request()).code() is grpc.StatusCode.UNAUTHENTICATED
        played = await play(play_request(), metadata=[("authorization", f"Bearer {key}")])
        access.replace([])
        revoked = play(play_request(), metadata=[("authorization", f"Bearer {key}")])
        assert await revoked.code() is grpc.StatusCode.UNAUTHENTICATED
    await server.stop(None)
    assert (await house.replay(played.round.round_id)).matches
