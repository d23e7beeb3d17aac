"""Pushing and signing."""

import os
from pathlib import Path

from scripts.release.commands import run, say
from scripts.release.image import Image
from scripts.release.plan import Plan
from scripts.tool import tool
from webhook.errors import UserError

# The key alone vouches: no transparency log, timestamp authority or other service is called.
_KEY_ONLY = "--yes", "--use-signing-config=false", "--tlog-upload=false"
_NOT_THERE = "MANIFEST_UNKNOWN", "NAME_UNKNOWN", "NOT_FOUND", "404 Not Found"


class Registry:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._host = plan.registry.partition("/")[0]
        self.chart = f"{plan.registry}/charts/podwright"

    def log_in(self, work: Path) -> None:
        """With no password, the tools use the login that Docker's config file already has."""
        user, password = os.environ.get("REGISTRY_USER"), os.environ.get("REGISTRY_PASSWORD")
        if not user and not password:
            return
        if not user or not password:
            raise UserError("REGISTRY_USER and REGISTRY_PASSWORD go together")
        os.environ["DOCKER_CONFIG"] = str(work / "login")  # gone when the release ends
        os.environ["HELM_REGISTRY_CONFIG"] = str(work / "login/config.json")
        login = "auth", "login", self._host, f"--username={user}", "--password-stdin"
        run("log in", tool("crane"), *login, stdin=password)

    def check(self) -> None:
        run("use COSIGN_KEY with COSIGN_PASSWORD", tool("cosign"), "public-key", f"--key={self._plan.key}")
        tagged = f"{self._plan.image}:{self._plan.version}"
        try:
            run(f"read the registry {self._host}", tool("crane"), "manifest", tagged)
        except UserError as error:
            if not any(answer in str(error) for answer in _NOT_THERE):
                raise
        else:
            raise UserError(f"{tagged} is already released: raise the version in pyproject.toml")

    def sign_file(self, file: Path) -> None:
        flags = f"--key={self._plan.key}", f"--bundle={file}.sigstore.json"
        run(f"sign {file.name}", tool("cosign"), "sign-blob", *_KEY_ONLY, *flags, file)

    def publish(self, image: Image, chart: Path) -> None:
        """The image's tag comes last and marks the release as whole, so one that broke off can be run again."""
        pinned = f"{self._plan.image}@{image.digest}"
        run("push the image", tool("crane"), "push", image.layout, pinned)
        self._sign(pinned)
        # crane and cosign allow plain HTTP on loopback by themselves.
        flags = ["--plain-http"] if self._host.partition(":")[0] in ("localhost", "127.0.0.1") else []
        run("push the chart", tool("helm"), "push", *flags, chart, f"oci://{self._plan.registry}/charts")
        digest = run("find the chart", tool("crane"), "digest", f"{self.chart}:{self._plan.version}").strip()
        self._sign(f"{self.chart}@{digest}")
        run("tag the image", tool("crane"), "tag", pinned, self._plan.version)

    def _sign(self, reference: str) -> None:
        run(f"sign {reference}", tool("cosign"), "sign", *_KEY_ONLY, f"--key={self._plan.key}", reference)
        say(f"Pushed and signed {reference}")
