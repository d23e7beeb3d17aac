"""`make release`: see docs/contributing/release.md."""
