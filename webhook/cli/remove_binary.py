import gc
import os
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from webhook import progress
from webhook.cli.options import (
    AllNamespaces,
    AsGroups,
    AsUser,
    Connection,
    Context,
    Files,
    HelmSettings,
    HelmValues,
    Ignore,
    IgnoreExternal,
    Kubeconfig,
    RequestTimeout,
    flags,
)
from webhook.errors import UserError


@progress.shown()
def remove_binary(
    paths: Annotated[list[str] | None, Argument(help="Dockerfiles, manifests and folders.", show_default=False)] = None,
    files: Files = None,
    write: Annotated[bool, Option("--write", help="Edit the Dockerfiles in place.")] = False,
    check: Annotated[bool, Option("--check", help="Exit 1 if anything installs or uses the tool.")] = False,
    output: Annotated[Literal["diff", "json"], Option("--output", "-o", help="The format.")] = "diff",
    dockerfile: Annotated[
        list[str] | None, Option(metavar="PATH", help="Edit only this one. Needs --image. The pair is repeatable.")
    ] = None,
    image: Annotated[list[str] | None, Option(metavar="NAME", help="The image that --dockerfile builds.")] = None,
    assume_unused: Annotated[
        bool, Option("--assume-unused", help="Edit even if the image's manifests were not seen. A use still blocks.")
    ] = False,
    ignore: Ignore = None,
    ignore_external: IgnoreExternal = False,
    values: HelmValues = None,
    settings: HelmSettings = None,
    namespace: Annotated[
        str | None, Option("--namespace", "-n", help="Also ask the cluster: this namespace, and all that you may read.")
    ] = None,
    all_namespaces: AllNamespaces = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    as_user: AsUser = None,
    as_groups: AsGroups = None,
    request_timeout: RequestTimeout = None,
) -> None:
    """Take grpc_health_probe out of Dockerfiles, once nothing uses it. Prints a diff."""
    from webhook.files.removal.report import NextSteps, pair_flags
    from webhook.files.removal.run import Request, run_removal
    from webhook.files.sources.interface import SourceOptions
    from webhook.kube.images import short_name

    given, dockerfiles, images = [*(files or ()), *(paths or ())], dockerfile or [], image or []
    names = given + dockerfiles
    if not names or "-" in names:
        raise UserError("name a folder, or Dockerfiles and manifests; stdin is not read")
    if write and check:
        raise UserError("--write and --check exclude each other")
    if len(dockerfiles) != len(images):
        raise UserError("--dockerfile and --image go together: give one --image for each --dockerfile")
    pairs = list(zip(dockerfiles, images, strict=True))
    for path, name in pairs:
        if not os.path.isfile(path):  # noqa: PTH113 - Path raises on a name that is too long
            raise UserError(f"--dockerfile {path} is not a file")
        if not short_name(name):
            raise UserError(f"--image {name} is not the name of an image, such as orders or example.com/orders:1")
    live = None
    connection = Connection(kubeconfig, context, as_user, as_groups, request_timeout)
    if namespace or all_namespaces or connection.names_a_cluster:
        cluster = connection.open()
        live = cluster, None if all_namespaces else namespace or cluster.namespace
    gc.disable()  # every parsed file lives until the end, so collections would only rescan them
    options = SourceOptions(
        tuple(values or ()), tuple(settings or ()), ignore=tuple(ignore or ()), ignore_external=ignore_external
    )
    reading = [f"./{name}" if name.startswith("-") else name for name in given]
    reading += flags({"--values": values, "--set": settings, "--ignore": ignore})
    reading += ["--ignore-external"] * ignore_external
    own = flags({"--namespace": [namespace], **connection.by_flag()})
    switches = {"-A": all_namespaces, "--assume-unused": assume_unused, "--write": write, "--check": check}
    own += [*pair_flags(pairs), *(flag for flag, on in switches.items() if on)]
    with_proof = ["--verified", *flags({"--namespace": [namespace], **connection.by_flag()})]
    request = Request(names, options, pairs, assume_unused, NextSteps(reading, own, with_proof if live else ()))
    result = run_removal(request, live, write=write, as_json=output == "json")
    if result.failed:
        raise Exit(2)
    raise Exit(1 if result.in_the_way or (check and result.removable) else 0)
