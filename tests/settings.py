from turnout.core.settings import Settings, variable_name

_ALIASES = [field.validation_alias or name for name, field in Settings.model_fields.items()]
VARIABLES = [variable_name(name) for alias in _ALIASES for name in getattr(alias, "choices", [alias])]
