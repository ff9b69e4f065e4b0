import asyncio

import pytest

from tests.sandboxes import commit, git, write
from turnout.core.errors import NotConfigured, OverBudget, Refused
from turnout.sandbox import Limits
from turnout.testbed import Bench, Project, RegistryToken

TOKEN = RegistryToken("https://registry.example.com/npm/", "planted-token")
STAMP = "cat /proc/sys/kernel/random/uuid > /deps/stamp"


@pytest.fixture
def root(tmp_path):
    return commit(tmp_path / "repo", {"requirements.txt": "one", "code": "base"})


@pytest.fixture
def prepare(sandbox, root, tmp_path):
    def prepare(install, test="true", network=False, **options):
        projects = [Project(install=install, test=test)]
        return Bench.prepare(sandbox, root, projects, cache=tmp_path / "cache", network=network, **options)

    return prepare


async def output_of(preparing):
    async with preparing as bench:
        return (await bench.run()).output.partition("\n")[2]


async def test_installs_see_the_base_commit_and_tests_cannot_change_them(prepare, root):
    write(root, {"code": "changed"})
    install = "mkdir node_modules; cp code /deps; cp code node_modules; cp code generated"
    test = "rm -f /deps/code node_modules/code 2>&-; cat /deps/code node_modules/code generated code"
    assert await output_of(prepare(install, test)) == "basebasebasechanged"
    assert git(root, "status", "--porcelain", "--ignored") == " M code\n"


async def test_installs_are_shared_until_a_lock_file_changes(prepare, root):
    def stamp():
        return output_of(prepare(STAMP, "cat /deps/stamp"))

    (first,) = set(await asyncio.gather(stamp(), stamp(), stamp()))
    commit(root, {"code": "new"})
    assert await stamp() == first
    commit(root, {"requirements.txt": "two"})
    assert await stamp() != first


async def test_a_full_cache_drops_what_is_not_in_use(prepare, tmp_path):
    async with prepare("echo kept > /deps/file", "cat /deps/file", cache_bytes=1) as bench:
        await output_of(prepare("echo 2", cache_bytes=1))
        assert (await bench.run()).output.endswith("kept\n")
    await output_of(prepare("echo 3", cache_bytes=1))
    assert len(list((tmp_path / "cache").iterdir())) == 1


async def test_a_link_in_the_checkout_does_not_lead_installed_files_outside(prepare, root, tmp_path):
    (tmp_path / "outside").mkdir()
    (root / "made").symlink_to(tmp_path / "outside")
    await output_of(prepare("mkdir -p made/node_modules; touch made/file"))
    assert not list((tmp_path / "outside").iterdir())


async def test_an_install_gets_the_hosts_settings_without_its_credentials(prepare, tmp_path, monkeypatch):
    npmrc = "registry=https://npm.example.com/\n//npm.example.com/:_authToken=planted"
    pem = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\nplanted key"
    monkeypatch.setenv("HOME", str(write(tmp_path / "home", {".npmrc": npmrc, "ca.pem": pem})))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "home/ca.pem"))
    monkeypatch.setenv("HTTPS_PROXY", "http://me:planted@proxy.example.com:3128")
    monkeypatch.setenv("NPM_TOKEN", "planted")
    for name in ("NPM_CONFIG_REGISTRY", "npm_config_registry"):
        monkeypatch.delenv(name, raising=False)
    seen = await output_of(prepare("(env; cat $SSL_CERT_FILE) > /deps/seen", "cat /deps/seen", network=True))
    assert "HTTPS_PROXY=http://proxy.example.com:3128\n" in seen
    assert "NPM_CONFIG_REGISTRY=https://npm.example.com/\n" in seen
    assert "AAAA" in seen
    assert "planted" not in seen


async def test_only_the_install_sees_the_token(prepare):
    install = "grep -q $REGISTRY_TOKEN ~/.netrc && grep -q //registry.example.com/npm/:_authToken ~/.npmrc"
    seen = await output_of(prepare(install, "env; cat ~/.netrc ~/.npmrc", network=True, token=TOKEN))
    assert "HOME=" in seen
    assert TOKEN.token not in seen + repr(TOKEN)


@pytest.mark.parametrize(
    ("install", "options", "error", "message"),
    [
        ("cat ~/.netrc; false", {"network": True, "token": TOKEN}, Refused, r"password \[token\]"),
        ("cp ~/.netrc /deps", {"network": True, "token": TOKEN}, Refused, "saved the registry token"),
        ("false", {}, NotConfigured, "network off"),
        ("sleep 20", {"install_limits": Limits(seconds=0.1)}, OverBudget, "cap on time"),
    ],
)
async def test_a_failed_install_says_why_and_is_not_kept(prepare, tmp_path, install, options, error, message):
    with pytest.raises(error, match=message) as raised:
        await output_of(prepare(install, **options))
    assert TOKEN.token not in str(raised.value)
    assert not list((tmp_path / "cache").iterdir())
