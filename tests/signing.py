"""An SSH key, and git's own verdict on the commits that it signed."""

import subprocess

AUTHOR = {"commit_name": "Zoë Bot", "commit_email": "bot@acme.example"}


def new_key(folder, kind="ed25519", passphrase=""):
    key = folder / f"{kind}-{len(passphrase)}"
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-f", key], check=True)
    return key


async def verdicts(remote, branch, key, commits):
    """Of the branch's last commits. G is a good signature, by the author's key."""
    signers = key.with_suffix(".allowed")
    signers.write_text(f"{AUTHOR['commit_email']} {key.with_suffix('.pub').read_text()}")
    head = await remote.head_of(branch)
    async with remote.checkout(head, depth=commits, files=False) as checkout:
        trusting = {"gpg.ssh.allowedSignersFile": str(signers)}
        log = await checkout.git("log", "--format=%G? %an <%ae> %ce", head, config=trusting)
    return log.decode().splitlines()
