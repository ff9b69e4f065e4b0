"""`turnout setup`: its options, and the order of its questions."""

import asyncio
import signal
import sys
from typing import Annotated

import typer

from cli.runtime.access import DataDir, WorkspaceName, as_operator
from cli.setup_sites import HOSTS, TRACKERS, Sites, option, with_site_options
from cli.setup_wizard import Wizard, given
from turnout.core.fields import comma_separated


@with_site_options
def setup(
    tracker: Annotated[str | None, option(f"Where tickets are: {', '.join(TRACKERS)}.")] = None,
    host: Annotated[str | None, option(f"Where the code is: {', '.join(HOSTS)}.")] = None,
    jira_url: Annotated[str | None, option("Such as https://acme.atlassian.net.")] = None,
    jira_browse_url: Annotated[
        str | None, option("The site itself, if --jira-url is the gateway for scoped tokens.")
    ] = None,
    jira_email: Annotated[str | None, option("The token's owner. None on Data Center.")] = None,
    jira_token: Annotated[str | None, option("An API token or access token.", "JIRA_API_TOKEN")] = None,
    project: Annotated[
        str | None, option("A Jira project's key. For issues, owner/name if not --repo.")
    ] = None,
    issue_type: Annotated[list[str] | None, option("Types or labels to triage. Default: Bug.")] = None,
    repo: Annotated[str | None, option("The repository, as owner/name.")] = None,
    component: Annotated[str | None, option("Use the repository for this component only.")] = None,
    base_branch: Annotated[str | None, option("Default: the repository's own.")] = None,
    review_status: Annotated[
        str | None, option("Fixed tickets' status or label, or none. Default: In Review.")
    ] = None,
    allowed_group: Annotated[
        str | None, option("Tickets from outside this Jira group need approval.")
    ] = None,
    commit_name: Annotated[str | None, option("The author of commits. Default: Turnout.")] = None,
    commit_email: Annotated[str | None, option("The author's address.")] = None,
    signing_key: Annotated[
        typer.FileText | None, option("A private SSH key's file, to sign commits with.")
    ] = None,
    github_url: Annotated[str | None, option("Enterprise Server: https://HOST/api/v3.")] = None,
    github_token: Annotated[str | None, option("It must be able to push.", "TURNOUT_GITHUB_TOKEN")] = None,
    github_app_id: Annotated[int | None, option("Sign in as a GitHub App instead.")] = None,
    github_app_key: Annotated[typer.FileText | None, option("The App's .pem file.")] = None,
    model: Annotated[str | None, option("A model for this workspace alone.")] = None,
    model_url: Annotated[str | None, option("Its OpenAI-compatible base URL.")] = None,
    model_key: Annotated[str | None, option("Its API key.", "TURNOUT_MODEL_KEY")] = None,
    public_url: Annotated[str | None, option("Where webhooks reach Turnout.", "TURNOUT_PUBLIC_URL")] = None,
    composio_key: Annotated[str | None, option("Hear of tickets through Composio.")] = None,
    composio_user: Annotated[str | None, option("The Composio user who connected Jira.")] = None,
    slack_bot_token: Annotated[str | None, option("Connect Slack too.", "TURNOUT_SLACK_BOT_TOKEN")] = None,
    slack_signing_secret: Annotated[
        str | None, option("The Slack app's.", "TURNOUT_SLACK_SIGNING_SECRET")
    ] = None,
    slack_app_token: Annotated[str | None, option("For Socket Mode.", "TURNOUT_SLACK_APP_TOKEN")] = None,
    slack_url: Annotated[str | None, option("In place of https://slack.com/api, as for GovSlack.")] = None,
    replace_webhook: Annotated[
        bool, typer.Option("--replace-webhook", help="Take over Composio's webhook URL without asking.")
    ] = False,
    no_input: Annotated[
        bool, typer.Option("--no-input", help="Ask nothing; fail if a flag is missing.")
    ] = False,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
    **site_options: str | None,
) -> None:
    """Connect a tracker's project, a repository and a model. Asks for what the flags leave out."""
    sites = Sites.of(
        site_options,
        jira=given(base_url=jira_url, browse_url=jira_browse_url, email=jira_email, api_token=jira_token),
        github=given(
            base_url=github_url,
            token=github_token,
            app_id=github_app_id,
            private_key=github_app_key and github_app_key.read(),
        ),
    )
    author = given(
        commit_name=commit_name, commit_email=commit_email, signing_key=signing_key and signing_key.read()
    )
    types = issue_type and [name for each in issue_type for name in comma_separated(each)]
    review_status = "" if review_status and review_status.lower() == "none" else review_status
    forwarded = bool(composio_key or composio_user)

    async def connect() -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # asyncio's own cannot interrupt a prompt
        async with as_operator(data_dir, workspace) as access:
            asks = sys.stdin.isatty() and not no_input
            wizard = Wizard(asks, access.services, access.caller, sites, author)
            tracker_id, tickets = await wizard.tracker(tracker or ("jira" if forwarded else None), project)
            key = await wizard.project(tickets, project, repo, types)
            host_id, code = await wizard.host(host, tracker_id, tickets)
            group = await wizard.group(tickets, allowed_group)
            options = given(base_branch=base_branch, review_status=review_status, allowed_group=group)
            name = repo or (key if host_id == tracker_id else None)
            repository_id = await wizard.repository(
                code, name, connection_id=host_id, project_key=key, component=component, options=options
            )
            await wizard.model(model, model_url, model_key)
            source = await wizard.composio(composio_key, composio_user) if forwarded else tracker_id
            await wizard.check(repository_id, await wizard.trigger(source, tracker_id, key, types))
            await wizard.webhooks([source, host_id], public_url, replace=replace_webhook)
            await wizard.slack(slack_bot_token, slack_signing_secret, slack_app_token, slack_url)
            wizard.screen.heading("Next")
            wizard.screen.passage("See that the repository's tests run: turnout repo check")
            example = f"{key}#1" if "/" in key else f"{key}-1"
            wizard.screen.passage(
                f"Try a ticket without writing anything: turnout triage {example} --dry-run"
            )
            if not access.is_served:
                wizard.screen.passage("Then keep `turnout dev` running, and new tickets are triaged.")

    asyncio.run(connect())
