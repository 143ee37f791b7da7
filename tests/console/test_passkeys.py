"""The two WebAuthn ceremonies, and the stored devices, with an authenticator made in software."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from webauthn.helpers import bytes_to_base64url as base64url
from webauthn.helpers import encode_cbor

from nodwyn.daemon.devices import Devices
from nodwyn.daemon.web.access import Access
from nodwyn.daemon.web.passkeys import Passkeys
from nodwyn.errors import Refused

ORIGIN = "https://box.example"
PRESENT, VERIFIED, HAS_KEY = 0x01, 0x04, 0x40

# Written by the first release. Never write it again: each later version must open it as it is.
FORMAT_1 = Path(__file__).with_name("devices-format-1.json")
FORMAT_1_TOKEN = "the token of the invited tablet"


class Authenticator:
    id = b"a credential's id"

    def __init__(self, secret=1):
        self.key = ec.derive_private_key(secret, ec.SECP256R1())

    def enrol(self, access):
        passkeys, invitation = Passkeys(access, ORIGIN), access.invite("passkey")
        challenge = passkeys.enrol_options(invitation, "Phone")["challenge"]
        point = self.key.public_key().public_numbers()
        cose = {1: 2, 3: -7, -1: 1, -2: point.x.to_bytes(32), -3: point.y.to_bytes(32)}
        attested = bytes(16) + len(self.id).to_bytes(2) + self.id + encode_cbor(cose)
        data = self._data(PRESENT | VERIFIED | HAS_KEY, 0) + attested
        credential = self._credential(
            clientDataJSON=self._client_data("create", challenge, ORIGIN),
            attestationObject=encode_cbor({"fmt": "none", "attStmt": {}, "authData": data}),
        )
        return passkeys.enrol(invitation, "Phone", challenge, credential)

    def sign_in(self, access, count, flags=PRESENT | VERIFIED, origin=ORIGIN):
        passkeys = Passkeys(access, ORIGIN)
        challenge = passkeys.sign_in_options()["challenge"]
        data, client = self._data(flags, count), self._client_data("get", challenge, origin)
        signature = self.key.sign(data + hashlib.sha256(client).digest(), ec.ECDSA(hashes.SHA256()))
        credential = self._credential(
            clientDataJSON=client, authenticatorData=data, signature=signature
        )
        return passkeys.sign_in(challenge, credential)

    def _data(self, flags, count):
        return hashlib.sha256(b"box.example").digest() + bytes([flags]) + count.to_bytes(4)

    def _client_data(self, step, challenge, origin):
        told = {"type": f"webauthn.{step}", "challenge": challenge, "origin": origin}
        return json.dumps(told).encode()

    def _credential(self, **response):
        named = dict.fromkeys(("id", "rawId"), base64url(self.id))
        encoded = {name: base64url(value) for name, value in response.items()}
        return named | {"type": "public-key", "response": encoded}


@pytest.fixture
def access(home):
    return Access(Devices(home))


def test_devices_stored_in_format_1_still_sign_in(access, home):
    shutil.copy(FORMAT_1, home.data_dir / "devices.json")
    assert access.caller(Authenticator().sign_in(access, count=8)).via == "passkey"
    assert access.caller(FORMAT_1_TOKEN).via == "invite"  # after the file has been written again
    assert [device.name for device in access.devices.all()] == ["Tablette à écran", "Phone"]


def test_a_passkey_needs_its_own_key_its_owner_its_origin_and_a_newer_count(access):
    phone = Authenticator()
    phone.enrol(access)
    phone.sign_in(access, count=5)
    wrong = [
        lambda: Authenticator(secret=2).sign_in(access, count=6),
        lambda: phone.sign_in(access, count=6, flags=PRESENT),
        lambda: phone.sign_in(access, count=6, origin=f"{ORIGIN}:8443"),
        lambda: phone.sign_in(access, count=5),
    ]
    for attempt in wrong:
        with pytest.raises(Refused, match="not accepted"):
            attempt()
    assert access.caller(phone.sign_in(access, count=6)).via == "passkey"


def test_a_synced_passkey_that_keeps_no_count_signs_in_again(access):
    phone = Authenticator()
    first = access.caller(phone.enrol(access))
    assert [access.caller(phone.sign_in(access, count=0)) for _ in range(2)] == [first, first]


def test_a_credential_is_enrolled_once(access):
    Authenticator().enrol(access)
    with pytest.raises(Refused, match="already enrolled"):
        Authenticator(secret=2).enrol(access)
    assert len(access.devices.all()) == 1
