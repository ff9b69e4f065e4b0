"""The platform actions. Each is a typed call to the service that the API uses."""

from turnout.actions.platform import agents, knowledge, outside, recipes, routing, triage, workspace
from turnout.actions.registry import declared_in

ACTIONS = declared_in(knowledge, agents, recipes, workspace, routing, triage, outside)
