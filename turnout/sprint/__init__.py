"""Routing a sprint's tickets to the five domain agents. Needs no server and no model."""
