"""Adapters from Temporal to the library.

Workflows import these modules to name their activities. So an adapter is handed its services, and imports
them only for their types: a workflow then loads the payloads and nothing else of the library.
"""
