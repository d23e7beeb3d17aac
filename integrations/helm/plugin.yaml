# Helm 4: `helm plugin install integrations/helm`, then `--post-renderer podwright`.
apiVersion: v1
type: postrenderer/v1
name: podwright
version: 0.2.0 # written by `make manifests`, from pyproject.toml
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: podwright-post-renderer
