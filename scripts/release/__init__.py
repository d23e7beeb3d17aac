"""`make release`: see docs/release.md."""
