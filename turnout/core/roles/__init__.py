"""Roles: the interfaces to outside services. Each folder of `turnout/integrations` implements some."""
