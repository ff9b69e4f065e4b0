import asyncio
import json
import re
from contextlib import chdir
from pathlib import Path
from typing import Annotated
from uuid import UUID

import typer

from cli.runtime.programs import with_bubblewrap
from cli.terminal import AsJson, Screen, print_json
from turnout.code.git import Remote
from turnout.code.local import commits_since, last_commit
from turnout.core.errors import Invalid, TurnoutError
from turnout.core.fields import checked
from turnout.core.settings import load_settings
from turnout.core.text_files import read_bytes
from turnout.testbed import patches, proof_text
from turnout.testbed.proof import Judgement, Proof, check_patch, untested
from turnout.testbed.proof import prove as prove_on
from turnout.triage.testbeds import Testbeds
from turnout.workspaces.repository_options import RepositoryOptions

NO_WORKSPACE = UUID(int=0)
STANDARD_INPUT = Path("/dev/stdin")
MAX_PATCH_MEGABYTES = 50


def prove(
    repo: Annotated[Path, typer.Option(metavar="PATH", help="A git repository. It is only read.")] = Path(),
    patch: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A `git diff` against the last commit; - for standard input."),
    ] = None,
    base: Annotated[str | None, typer.Option(metavar="REF", help="Judge the commits since this one.")] = None,
    markdown: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Add the proof to this file as Markdown; - to print it."),
    ] = None,
    test_command: Annotated[
        str | None, typer.Option(metavar="SHELL", help="In place of the one detected.")
    ] = None,
    install_command: Annotated[str | None, typer.Option(metavar="SHELL", help="With --test-command.")] = None,
    test_seconds: Annotated[float | None, typer.Option(metavar="N", help="The cap on one test run.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check that a patch's tests fail without its code and pass with it, and that it breaks no others."""
    prints_markdown = str(markdown) == "-"
    if (patch is None) == (base is None):
        raise Invalid("Give either --patch FILE, or --base REF to judge the commits since then.")
    if as_json and prints_markdown:
        raise Invalid("--json and `--markdown -` both print. Give --markdown a file.")
    if install_command and not test_command:
        raise Invalid("--install-command needs --test-command: together they replace what is detected.")
    options = checked(
        RepositoryOptions,
        projects=[{"test": test_command, "install": install_command}] if test_command else [],
        **({} if test_seconds is None else {"test_seconds": test_seconds}),
    )
    repo, patch = repo.absolute(), patch and (STANDARD_INPUT if str(patch) == "-" else patch.absolute())
    # Away from the repository's own .env, with which a patch could choose its sandbox.
    with chdir("/"), Screen(stderr=True).console.status("Installing, and running the tests"):
        judgement = asyncio.run(_judge(repo, patch, base, options))
    proof = judgement.proof
    text = "\n\n".join(filter(None, (proof_text.warnings(proof), proof_text.evidence(proof)))) + "\n"
    if as_json:
        print_json({**proof.model_dump(), "runs": [run._asdict() for run in judgement.runs]})
    elif prints_markdown:
        typer.echo(text, nl=False)
    else:
        _show(Screen(), proof)
    if markdown and not prints_markdown:
        try:
            with markdown.open("a", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise Invalid(f"{markdown} cannot be written: {error.strerror}.") from None
    raise typer.Exit(0 if proof.status == "proven" else 1)


async def _judge(
    repo: Path, patch_file: Path | None, base: str | None, options: RepositoryOptions
) -> Judgement:
    settings, patch = load_settings(), ""
    try:
        root, commit = await last_commit(repo)
        if patch_file:
            patch = _read(patch_file)
        elif base:
            commit, patch = await commits_since(root, base)
        check_patch(patch)
        settings = await with_bubblewrap(settings)
        # Whoever runs this command is the operator.
        if "allow_install_network" not in settings.model_fields_set:
            settings = settings.model_copy(update={"allow_install_network": True})
        remote = Remote(str(root))
        cache = settings.cache_for("installs", NO_WORKSPACE, remote.url)
        async with remote.checkout(commit) as checkout:
            await patches.apply(
                patches.changes_of(patch), checkout.path, only_check=True
            )  # before any install
            async with Testbeds(settings).bench(checkout.path, options, cache=cache, token=None) as bench:
                return await prove_on(bench, patch)
    except TurnoutError as error:
        return Judgement(untested(patch, str(error)), str(error))


def _read(file: Path) -> str:
    """A patch holds its files' own bytes, in whatever encoding. PowerShell saves it as UTF-16 with CRLF."""
    content = read_bytes(file, max_megabytes=MAX_PATCH_MEGABYTES)
    encoding = json.detect_encoding(content)
    text = content.decode(encoding, "surrogateescape" if "8" in encoding else "replace")
    return (
        text.replace("\r\n", "\n") if re.search(r"^(diff --git|\+\+\+) .*\r$", text, re.MULTILINE) else text
    )


def _show(screen: Screen, proof: Proof) -> None:
    if proof.output:
        screen.heading("Output")
        screen.listing(proof.output)
    lists = {
        "Fail without the change, pass with it": proof.fixed,
        "Fail with the change": proof.broken,
        "Failed already": proof.already_failing,
        "Left out, the closest first": proof.left_out[:10],
        "Deletes, skips or weakens existing tests": proof.weakened,
    }
    for title, names in lists.items():
        if names:
            screen.heading(title)
            screen.listing("\n".join(names))
    screen.say()
    for note in proof.notes:
        screen.say(("! ", "yellow"), note)
    screen.say(("✓ ", "green") if proof.status == "proven" else ("✗ ", "red"), proof.summary)
