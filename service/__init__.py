"""The controller: the HTTP API and its dashboard."""
