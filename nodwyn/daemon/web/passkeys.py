"""Enrolling a passkey and signing in with one.

A passkey belongs to the host name in the page's origin. It must be discoverable, since nobody
types a user name, and the device must verify its owner, which the library does not ask by default.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import webauthn
from webauthn.helpers import base64url_to_bytes, bytes_to_base64url, options_to_json_dict
from webauthn.helpers.exceptions import WebAuthnException
from webauthn.helpers.structs import (
    AuthenticatorSelectionCriteria,
    ResidentKeyRequirement,
    UserVerificationRequirement,
)

from nodwyn.daemon.devices import Device, Passkey, checked_name
from nodwyn.daemon.web.access import CHALLENGE_SECONDS, Access
from nodwyn.errors import Refused

Json = dict[str, Any]


class Passkeys:
    def __init__(self, access: Access, origin: str) -> None:
        self._access = access
        self._origin = origin
        self._host = urlsplit(origin).hostname or ""

    def enrol_options(self, invitation: str, name: str) -> Json:
        self._access.invitations.require(invitation, "passkey")
        options = webauthn.generate_registration_options(
            rp_id=self._host,
            rp_name="nodwyn",
            user_name=checked_name(name),
            challenge=self._challenge(),
            authenticator_selection=AuthenticatorSelectionCriteria(
                resident_key=ResidentKeyRequirement.REQUIRED,
                user_verification=UserVerificationRequirement.REQUIRED,
            ),
        )
        return options_to_json_dict(options)

    def enrol(self, invitation: str, name: str, challenge: str, credential: Json) -> str:
        name = checked_name(name)
        with self._verifying(challenge) as expected:
            made = webauthn.verify_registration_response(credential=credential, **expected)
        key_id = bytes_to_base64url(made.credential_id)
        if self._holder_of(key_id):
            raise Refused("this passkey is already enrolled; sign in with it")
        self._access.invitations.spend(invitation, "passkey")
        passkey = Passkey(key_id, made.credential_public_key, made.sign_count)
        return self._access.passkey_token(self._access.devices.add(name, passkey))

    def sign_in_options(self) -> Json:
        options = webauthn.generate_authentication_options(
            rp_id=self._host,
            challenge=self._challenge(),
            user_verification=UserVerificationRequirement.REQUIRED,
        )
        return options_to_json_dict(options)

    def sign_in(self, challenge: str, credential: Json) -> str:
        device = self._holder_of(credential.get("id"))
        if not (device and device.passkey):
            raise Refused(
                "this passkey is not enrolled, or was revoked; "
                "enrol one with nodwyn devices invite --passkey"
            )
        with self._verifying(challenge) as expected:
            device.passkey.sign_count = webauthn.verify_authentication_response(
                credential=credential,
                credential_public_key=device.passkey.public_key,
                credential_current_sign_count=device.passkey.sign_count,
                **expected,
            ).new_sign_count
        self._access.devices.update(device)
        return self._access.passkey_token(device)

    def _holder_of(self, key_id: object) -> Device | None:
        devices = self._access.devices.all()
        return next((each for each in devices if each.passkey and each.passkey.id == key_id), None)

    def _challenge(self) -> bytes:
        return base64url_to_bytes(self._access.challenges.issue(self._origin, CHALLENGE_SECONDS))

    @contextmanager
    def _verifying(self, challenge: str) -> Iterator[Json]:
        """Spend the challenge, and give what both ceremonies must be checked against."""
        self._access.challenges.spend(challenge, self._origin)
        try:
            yield {
                "expected_challenge": base64url_to_bytes(challenge),
                "expected_rp_id": self._host,
                "expected_origin": self._origin,
                "require_user_verification": True,
            }
        except (WebAuthnException, ValueError) as error:
            raise Refused(f"the passkey was not accepted: {error}") from None
