"""Pure rules: pod + node facts + config -> changes and findings."""
