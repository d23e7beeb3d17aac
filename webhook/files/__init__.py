"""Reading manifests as kubectl does, and editing them in place."""
