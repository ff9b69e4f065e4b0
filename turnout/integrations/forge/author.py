"""Who a connection's commits are by, and the key that signs them."""

from typing import Annotated

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_ssh_private_key
from pydantic import AfterValidator, Field, SecretStr

from turnout.core.fields import Name, reveal
from turnout.core.roles.code_host import Author

_MAKE_ONE = 'Make one with `ssh-keygen -t ed25519 -N ""`'


def _name(text: str) -> str:
    if set("<>") & set(text) or not any(each.isalnum() for each in text):
        raise ValueError("give a name alone, such as Acme Bot")
    return text


def _email(text: str) -> str:
    user, _, domain = text.partition("@")
    if not (user and domain) or set("<> ") & set(text):
        raise ValueError("give an email address alone, such as bot@acme.example")
    return text


def _signing_key(key: SecretStr) -> SecretStr:
    """A step that is repeated must make the same commit, and ECDSA signs differently each time."""
    lines = key.get_secret_value().lstrip("\ufeff").replace("\\n", "\n").split("\n")
    text = "\n".join(filter(None, map(str.strip, lines))) + "\n"
    try:
        loaded = load_ssh_private_key(text.encode(), None, unsafe_skip_rsa_key_validation=True)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError(
            f"must be the text of a private SSH key with no passphrase, and not its .pub file. {_MAKE_ONE}"
        ) from None
    if not isinstance(loaded, Ed25519PrivateKey | RSAPrivateKey):
        raise ValueError(f"must be an Ed25519 or RSA key. {_MAKE_ONE}")
    return SecretStr(text)


CommitName = Annotated[
    Annotated[Name, AfterValidator(_name)] | None,
    Field(description="The author of commits. Default: Turnout."),
]
CommitEmail = Annotated[
    Annotated[Name, AfterValidator(_email)] | None,
    Field(description="The author's address, which ties commits to an account."),
]
SigningKey = Annotated[
    Annotated[SecretStr, Field(max_length=16_000), AfterValidator(_signing_key)] | None,
    Field(description="A private SSH key that signs commits. Add its public half to the author's account."),
]


def author_of(name: str | None, email: str | None, signing_key: SecretStr | None) -> Author:
    return Author(name or Author.name, email or Author.email, reveal(signing_key))
