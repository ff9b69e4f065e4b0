"""What agents can look things up in: documents, memories, code and databases."""
