"""Finding code for a ticket, and applying a model's edits to it."""
