# docs/contributing/release.md lists the variables and secrets to fill in.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

concurrency: release-${{ github.ref }}

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  release:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    environment: release
    permissions:
      contents: write # to create the GitHub release
    env:
      TAG: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      # Installs come first, in a step that has no secret.
      - run: make release-tools .venv/ready
      - run: make release REGISTRY="${REGISTRY:?set the repository variable REGISTRY}"
        env:
          PLATFORMS: linux/amd64,linux/arm64
          REGISTRY: ${{ vars.REGISTRY }}
          REGISTRY_USER: ${{ vars.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
          COSIGN_KEY: env://COSIGN_PRIVATE_KEY
          COSIGN_PRIVATE_KEY: ${{ secrets.COSIGN_PRIVATE_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
      - run: make github-release
        env:
          GH_TOKEN: ${{ github.token }}
