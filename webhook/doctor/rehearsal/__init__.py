"""Dry-running a pod with and without podwright's changes, so that the API server says what refuses only ours."""
