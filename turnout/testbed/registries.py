"""What an install needs to reach the registries: the host's settings without its credentials."""

import mmap
import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from turnout.core.errors import Invalid, Refused
from turnout.sandbox import Mount
from turnout.sandbox.protocol import HOME

PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
REGISTRIES = (
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX"),
    *("NPM_CONFIG_REGISTRY", "GOPROXY", "GOPRIVATE", "GONOSUMDB", "GOSUMDB"),
)
CERTIFICATES = (
    *("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"),
)
# Files, weakest first, and the variable that each of their keys stands for.
SETTINGS_FILES = {
    ("/etc/xdg/pip/pip.conf", "/etc/pip.conf", "~/.pip/pip.conf", "~/.config/pip/pip.conf"): {
        "index-url": "PIP_INDEX_URL",
        "extra-index-url": "PIP_EXTRA_INDEX_URL",
        "cert": "PIP_CERT",
    },
    ("/etc/npmrc", "~/.npmrc"): {"registry": "NPM_CONFIG_REGISTRY", "cafile": "NODE_EXTRA_CA_CERTS"},
}
SAME_AS = {
    "UV_INDEX_URL": "PIP_INDEX_URL",
    "YARN_REGISTRY": "NPM_CONFIG_REGISTRY",
    "YARN_NPM_REGISTRY_SERVER": "NPM_CONFIG_REGISTRY",
}
CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----\n?")


@dataclass(frozen=True)
class RegistryToken:
    """A read-only token for the private registry at `url`."""

    url: str
    token: str = field(repr=False)
    username: str = "__token__"

    def __post_init__(self) -> None:
        if not urlsplit(self.url).hostname or not re.fullmatch(r"\S{8,}", self.token):
            raise Invalid("A registry token needs the registry's URL, and 8 or more characters and no space.")


@dataclass(frozen=True)
class RegistryAccess:
    env: dict[str, str]
    mounts: list[Mount]


def registry_access(scratch: Path, token: RegistryToken | None) -> RegistryAccess:
    settings = _host_settings()
    env = {name: value for name in PROXIES + REGISTRIES if (value := _public(settings.get(name, "")))}
    env = {name: env[other] for name, other in SAME_AS.items() if other in env} | env
    files = {}
    bundles = {name: Path(settings[name]).expanduser() for name in CERTIFICATES if name in settings}
    for name, bundle in bundles.items():
        if bundle.is_file():
            env[name] = f"/certificates/{name}.pem"
            # A bundle may hold a client's private key as well.
            files[env[name]] = "".join(CERTIFICATE.findall(bundle.read_text(errors="replace")))
    if "SSL_CERT_FILE" in env:
        env = {"REQUESTS_CA_BUNDLE": env["SSL_CERT_FILE"]} | env
    if token:
        url = urlsplit(token.url)
        env |= dict.fromkeys(("REGISTRY_TOKEN", "NPM_TOKEN"), token.token)
        files[f"{HOME}/.netrc"] = f"machine {url.hostname} login {token.username} password {token.token}\n"
        files[f"{HOME}/.npmrc"] = f"//{url.netloc}{url.path.rstrip('/')}/:_authToken={token.token}\n"
    mounts = []
    for target, text in files.items():
        source = scratch / PurePosixPath(target).name
        source.touch(mode=0o600)
        source.write_text(text)
        mounts.append(Mount(source, PurePosixPath(target)))
    return RegistryAccess(env, mounts)


def refuse_saved_token(entry: Path, token: RegistryToken) -> None:
    for path in entry.rglob("*"):
        if not path.is_symlink() and path.is_file() and path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                if content.find(token.token.encode()) >= 0:
                    raise Refused(
                        "The install saved the registry token in a file that tests could read, so it was"
                        " discarded. Change the install command so that it does not save the token."
                    )


def _host_settings() -> dict[str, str]:
    settings = {}
    for files, variables in SETTINGS_FILES.items():
        for file in (Path(name).expanduser() for name in files):
            text = file.read_text(errors="replace") if os.access(file, os.R_OK) else ""
            for line in re.sub(r"\n[ \t]+(?=\w+://)", " ", text).splitlines():
                key, _, value = line.partition("=")
                if variable := variables.get(key.strip()):
                    settings[variable] = value.strip()
    if registry := os.environ.get("npm_config_registry"):  # noqa: SIM112
        settings["NPM_CONFIG_REGISTRY"] = registry
    return settings | dict(os.environ)


def _public(addresses: str) -> str:
    """A list of addresses without user names, passwords and the host's own folders."""
    remote = (address for address in addresses.split() if not address.startswith(("file:", "/")))
    return " ".join(re.sub(r"(^|(?<=//))[^/]*@", "", address) for address in remote)
