"""Single sign-on at a live issuer, into a throwaway workspace. A person does the signing in."""

import asyncio

from api.web.sign_in import CALLBACK
from cli.runtime.access import as_operator
from cli.runtime.ports import LOOPBACK
from tests.live.listener import listening
from turnout.core.errors import Unauthenticated
from turnout.workspaces.oidc_flow import Attempt
from turnout.workspaces.sessions import UNKNOWN

MINUTES = 5


async def sign_in(given, port, folder, say):
    attempt = Attempt(redirect_uri=f"http://{LOOPBACK}:{port}{CALLBACK}")
    async with (
        as_operator(folder, None) as access,
        listening(port, CALLBACK, "The outcome is in your terminal.") as heard,
    ):
        authenticator = access.services.authenticator
        await access.services.workspaces.change_sign_in(access.caller, given.model_dump(exclude_none=True))
        url = await authenticator.issuer_url("", attempt)
        say(f"The client needs the redirect address {attempt.redirect_uri}")
        say(f"Sign in within {MINUTES} minutes, in a browser on this machine: {url}")
        code = await _code(heard, attempt)
        session = await authenticator.sign_in_with_code("", attempt, code, UNKNOWN)
        caller = (await authenticator.admit_session(session)).caller
    return f"{caller.user.email or caller.user.id} signed in, as {caller.role}"


async def _code(heard, attempt):
    try:
        async with asyncio.timeout(MINUTES * 60):
            while (query := (await heard.get())[0].query).get("state") != attempt.state:
                pass  # an earlier run's tab
    except TimeoutError:
        raise Unauthenticated(f"No browser came back from the issuer within {MINUTES} minutes.") from None
    if "code" not in query:
        why = query.get("error_description") or query.get("error") or "it gave no reason"
        raise Unauthenticated(f"The issuer did not sign you in: {why}")
    return query["code"]
