"""TLS against a stock peer, and TLS 1.2's records through EVP as libssl drives them."""

import ctypes
import random

import pytest

from provider.outcomes import outcome
from provider.subjects import each_cipher, in_mode
from support import evp, paths
from support.ciphers import KIB, assert_same, pattern
from support.libcrypto import OCTET_PTR, OpenSSLError, check, crypto, declare, param, params
from support.memory import Buffer
from support.process import run

TLS_1_0, TLS_1_2, TLS_1_3 = 0x301, 0x303, 0x304
NO_ENCRYPT_THEN_MAC, SET_MAX_PROTO_VERSION, FILETYPE_PEM = 1 << 19, 124, 1
SET_IV_FIXED, TLS1_AAD = 0x12, 0x16

ssl = ctypes.CDLL(paths.openssl_library("libssl"))
declare(
    ssl,
    TLS_method="p:",
    SSL_CTX_new_ex="p:psp",
    SSL_CTX_free="v:p",
    SSL_CTX_ctrl="l:pilp",
    SSL_CTX_set_options="z:pz",
    SSL_CTX_set_cipher_list="i:ps",
    SSL_CTX_set_ciphersuites="i:ps",
    SSL_CTX_use_certificate_file="i:psi",
    SSL_CTX_use_PrivateKey_file="i:psi",
    SSL_new="p:p",
    SSL_free="v:p",
    SSL_set_bio="v:ppp",
    SSL_set_accept_state="v:p",
    SSL_set_connect_state="v:p",
    SSL_do_handshake="i:p",
    SSL_read="i:ppi",
    SSL_write="i:ppi",
    SSL_get_current_cipher="p:p",
    SSL_CIPHER_get_name="s:p",
)
declare(crypto, BIO_s_mem="p:", BIO_new="p:p", BIO_read="i:ppi", BIO_write="i:ppi")


class Peer:
    """One end of a connection over memory."""

    def __init__(self, library, suite, options, identity=None):
        context = check(ssl.SSL_CTX_new_ex(library.handle, None, ssl.TLS_method()))
        modern = suite.startswith("TLS_")
        choose = ssl.SSL_CTX_set_ciphersuites if modern else ssl.SSL_CTX_set_cipher_list
        check(choose(context, suite.encode()))
        check(
            ssl.SSL_CTX_ctrl(context, SET_MAX_PROTO_VERSION, TLS_1_3 if modern else TLS_1_2, None)
        )
        ssl.SSL_CTX_set_options(context, options)
        if identity:
            check(ssl.SSL_CTX_use_certificate_file(context, bytes(identity), FILETYPE_PEM))
            check(ssl.SSL_CTX_use_PrivateKey_file(context, bytes(identity), FILETYPE_PEM))
        self.handle = check(ssl.SSL_new(context))
        ssl.SSL_CTX_free(context)
        self.incoming, self.outgoing = (crypto.BIO_new(crypto.BIO_s_mem()) for _ in range(2))
        ssl.SSL_set_bio(self.handle, self.incoming, self.outgoing)
        (ssl.SSL_set_accept_state if identity else ssl.SSL_set_connect_state)(self.handle)

    def deliver_to(self, other, corrupt=False):
        wire = ctypes.create_string_buffer(256 * KIB)
        size = crypto.BIO_read(self.outgoing, wire, len(wire))
        if corrupt:
            wire[size - 20] = wire.raw[size - 20] ^ 1
        if size > 0:
            crypto.BIO_write(other.incoming, wire, size)

    def send(self, other, data, corrupt=False):
        """Gives what the other end read."""
        assert ssl.SSL_write(self.handle, data, len(data)) == len(data)
        self.deliver_to(other, corrupt)
        received, record = b"", ctypes.create_string_buffer(16 * KIB)
        while len(received) < len(data):
            size = check(ssl.SSL_read(other.handle, record, len(record)))
            received += record.raw[:size]
        return received


def shake_hands(client, server):
    for _ in range(4):
        results = []
        for peer, other in ((client, server), (server, client)):
            results.append(ssl.SSL_do_handshake(peer.handle))
            peer.deliver_to(other)
    assert results == [1, 1], OpenSSLError(min(results))


@pytest.fixture(scope="module")
def identity(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "server.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", "-"]
    path.write_bytes(run([paths.OPENSSL, "req", "-x509", *key, "-subj", "/CN=localhost"]).stdout)
    return path


@pytest.mark.parametrize("we_serve", [True, False], ids=["server", "client"])
@pytest.mark.parametrize(
    ("suite", "options"),
    [
        ("ECDHE-ECDSA-AES128-SHA", 0),
        ("ECDHE-ECDSA-AES128-SHA256", 0),
        ("ECDHE-ECDSA-AES256-SHA384", 0),
        # With the other MACs, libssl would use its stitched CBC-HMAC ciphers here, and not us.
        ("ECDHE-ECDSA-AES256-SHA384", NO_ENCRYPT_THEN_MAC),
        ("ECDHE-ECDSA-AES128-GCM-SHA256", 0),
        ("ECDHE-ECDSA-AES256-GCM-SHA384", 0),
        ("TLS_AES_128_GCM_SHA256", 0),
        ("TLS_AES_256_GCM_SHA384", 0),
    ],
)
def test_a_connection_with_a_stock_peer(backend, suite, options, we_serve, identity, stock):
    library = evp.ours(backend)
    ours = Peer(library, suite, options, identity if we_serve else None)
    theirs = Peer(stock, suite, options, None if we_serve else identity)
    shake_hands(*((theirs, ours) if we_serve else (ours, theirs)))
    assert ssl.SSL_CIPHER_get_name(ssl.SSL_get_current_cipher(ours.handle)).decode() == suite
    sizes = (1, 15, 16, 17, 1000, 16 * KIB, 100 * KIB + 1)
    with library.counting() as grown:
        for size in sizes:
            assert_same(ours.send(theirs, pattern(size)), pattern(size))
            assert_same(theirs.send(ours, pattern(size)), pattern(size))
    on_gpu = backend == "gpu" and suite.startswith("TLS_")
    assert grown["gpu_bytes" if on_gpu else "cpu_bytes"] > 1.99 * sum(sizes)
    with pytest.raises(OpenSSLError, match="bad record mac"):
        theirs.send(ours, pattern(100), corrupt=True)
    for peer in (ours, theirs):
        ssl.SSL_free(peer.handle)


def process_record(context, record):
    buffer = Buffer(record + bytes(16))
    length = context.update_at(buffer.address, buffer.address, len(record))
    return length, buffer.read()


def received_mac(context):
    pointer = ctypes.c_void_p()
    array = params({"tls-mac": param("tls-mac", OCTET_PTR, pointer)})
    check(crypto.EVP_CIPHER_CTX_get_params(context.handle, array))
    return ctypes.string_at(pointer, array[0].return_size)


def record_context(library, cipher, encrypt, version, mac_size):
    context = library.context(cipher, *cipher.key_and_iv(random.Random(8)), encrypt)
    context.set({"tls-version": version, "tls-mac-size": mac_size})
    return context


@each_cipher([cipher for cipher in in_mode("CBC") if cipher.key_length > 8])
@pytest.mark.parametrize("version", [TLS_1_0, TLS_1_2])
@pytest.mark.parametrize("mac_size", [0, 20, 48])
def test_cbc_records_equal_stock(cipher, version, mac_size, backend, stock):
    """In TLS 1.0 the chain runs on from one record to the next."""

    def exchange(library):
        sender = record_context(library, cipher, True, version, mac_size)
        receiver = record_context(library, cipher, False, version, mac_size)
        for size in (*range(64, 81), 16 * KIB + 64):
            length, sent = process_record(sender, pattern(size))
            yield length, sent, process_record(receiver, sent[:length])
            if mac_size:
                assert received_mac(receiver) == pattern(size)[-mac_size:]

    assert list(exchange(evp.ours(backend))) == list(exchange(stock))


@each_cipher(in_mode("CBC")[::3])
def test_bad_record_padding_shows_only_as_a_wrong_mac(cipher, backend, stock):
    """An error here would be a padding oracle."""
    body = pattern(92)
    forged = stock.crypt(cipher, *cipher.key_and_iv(random.Random(8)), body + b"\3\2\3\3")
    ours, theirs = (
        record_context(library, cipher, False, TLS_1_2, 20)
        for library in (evp.ours(backend), stock)
    )
    assert process_record(ours, forged) == process_record(theirs, forged)
    assert received_mac(ours) not in body + b"\3\2\3\3"
    for record in (forged[:-1], forged[:16]):
        assert outcome(process_record, ours, record) == outcome(process_record, theirs, record)


@each_cipher(in_mode("GCM"))
def test_gcm_records_equal_stock(cipher, backend, stock):
    key, iv = cipher.key_and_iv(random.Random(9))

    def process(context, record, stated_length):
        header = bytes(8) + b"\x17\3\3" + stated_length.to_bytes(2, "big")
        assert crypto.EVP_CIPHER_CTX_ctrl(context.handle, TLS1_AAD, 13, header) == 16
        return process_record(context, record)

    def exchange(library):
        sender, receiver = (library.context(cipher, key, None, way) for way in (True, False))
        check(crypto.EVP_CIPHER_CTX_ctrl(sender.handle, SET_IV_FIXED, -1, iv))
        check(crypto.EVP_CIPHER_CTX_ctrl(receiver.handle, SET_IV_FIXED, 4, iv))
        for size in (0, 1, 16, 1000, 16 * KIB):
            length, sent = process(sender, bytes(8) + pattern(size) + bytes(16), 8 + size)
            record = sent[:length]
            yield record, process(receiver, record, length)
            yield outcome(process, receiver, record[:-1] + bytes([record[-1] ^ 1]), length)

    assert list(exchange(evp.ours(backend))) == list(exchange(stock))
