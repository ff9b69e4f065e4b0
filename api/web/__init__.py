"""The web app. Its pages read through the services, and make every change through the API."""
