"""The permissions that an action is declared with."""

from turnout.agents.tools.tool import Permission

READ, WRITE, DESTRUCTIVE = Permission.READ, Permission.WRITE, Permission.DESTRUCTIVE
