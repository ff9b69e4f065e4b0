from tests.live.jira_project import JiraProject
from tests.live.repositories import GiteaRepository, GitHubRepository

SITES = {"jira": JiraProject, "github": GitHubRepository, "gitea": GiteaRepository}
# How `make live` tells pytest where to run: a key of SITES, and a folder whose name is the run's tag.
SITE_VARIABLE, FOLDER_VARIABLE = "TURNOUT_LIVE_RUN_SITE", "TURNOUT_LIVE_RUN_FOLDER"
