import base64
import hashlib
import os
from uuid import UUID

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import SecretStr

from turnout.core.errors import NotConfigured

NONCE_BYTES = 12


class Cipher:
    """AES-GCM, bound to the workspace. The first key encrypts. Ciphertext names its key, so any can decrypt.

    Store it in a column whose name starts with `sealed_`: that is how a rotation finds it.
    """

    def __init__(self, keys: SecretStr | None) -> None:
        if keys is None:
            raise NotConfigured(
                "TURNOUT_ENCRYPTION_KEYS is not set. Make one with `openssl rand -base64 32`."
            )
        material = [
            hashlib.sha256(key.strip().encode()).digest() for key in keys.get_secret_value().split(",")
        ]
        self._keys = {hashlib.sha256(key).hexdigest()[:8]: AESGCM(key) for key in material}
        self.key_name = next(iter(self._keys))

    def seal(self, plain: str, workspace_id: UUID) -> str:
        nonce = os.urandom(NONCE_BYTES)
        sealed = nonce + self._keys[self.key_name].encrypt(nonce, plain.encode(), workspace_id.bytes)
        return f"{self.key_name}:{base64.b64encode(sealed).decode()}"

    def open(self, ciphertext: str, workspace_id: UUID) -> str:
        name, _, encoded = ciphertext.partition(":")
        if name not in self._keys:
            raise NotConfigured(
                f"A stored secret is encrypted with key {name}, which TURNOUT_ENCRYPTION_KEYS lacks."
            )
        sealed = base64.b64decode(encoded)
        return (
            self._keys[name].decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], workspace_id.bytes).decode()
        )
