"""The fixer: one conversation in which a model explores, plans, changes the code and submits it for proof."""
