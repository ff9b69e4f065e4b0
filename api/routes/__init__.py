"""The API's routes. They authenticate the caller, and leave the work to the services."""
