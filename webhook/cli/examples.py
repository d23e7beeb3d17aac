"""The examples at the end of each --help."""

EXAMPLES = {
    "podwright": {
        "See it work on a local control plane": "podwright demo",
        "Find what to change in your manifests": "podwright audit -f k8s/",
        "Show the flags and examples of one command": "podwright migrate --help",
    },
    "serve": {
        "In a cluster, with a certificate that podwright renews": "podwright serve --self-managed-tls",
        "On your machine, after `podwright certs`": "podwright serve --host 127.0.0.1 --cert-dir certs",
    },
    "meter": {
        "On a node, as the chart's DaemonSet runs it": "podwright meter",
        "With another token": "podwright meter --token-file /var/run/meter/token",
    },
    "demo": {
        "Run the demo, then stop the cluster": "podwright demo",
        "Leave the cluster up, to look around with kubectl": "podwright demo --keep",
    },
    "certs": {
        "Write ca.crt, tls.crt and tls.key into certs/": "podwright certs",
        "Replace them, and add a host name": "podwright certs --force --host webhook.example.com",
    },
    "preview": {
        "What a Deployment's pods would get on one node": "podwright preview deploy/orders -n shop --node worker-a",
        "The same for a file, with no cluster": (
            "podwright preview -f orders.yaml --node-labels topology.kubernetes.io/zone=eu-west-1a"
        ),
    },
    "migrate": {
        "Show the changes as a diff": "podwright migrate -f k8s/",
        "Edit only the probes that the cluster has proved": "podwright migrate -f k8s/ --verified --write",
        "Fail in CI while a probe is left to migrate": "podwright migrate -f k8s/ --check",
        "Filter Helm's output": "helm template shop ./chart | podwright migrate -f -",
    },
    "remove-binary": {
        "Show the changes as a diff": "podwright remove-binary .",
        "Edit the Dockerfiles, unless the cluster still uses the tool": "podwright remove-binary . -A --write",
        "Edit only one image's Dockerfile": (
            "podwright remove-binary . --dockerfile orders/Dockerfile --image orders --write"
        ),
    },
    "audit": {
        "Audit one namespace": "podwright audit -n shop",
        "Write a report on the whole cluster": "podwright audit -A -o html > audit.html",
        "Audit files in CI, and fail on warnings too": "podwright audit -f k8s/ --fail-on warn",
    },
    "zones": {
        "Show every Service of a namespace": "podwright zones -n shop",
        "With the meter on, show what crossing zones costs": "podwright zones -A --price 0.02",
        "Follow one Service, given where its clients run": "podwright zones orders -n shop --clients app=web --watch",
    },
    "doctor": {
        "Check the install": "podwright doctor",
        "Before a namespace opts in, see whether anything would refuse its pods": "podwright doctor -n shop",
        "The same for every namespace": "podwright doctor -A",
    },
    "completion": {
        "bash: add this line to ~/.bashrc": 'eval "$(podwright completion bash)"',
        "zsh: add this line to ~/.zshrc, after compinit": 'eval "$(podwright completion zsh)"',
        "fish: add this line to ~/.config/fish/config.fish": "podwright completion fish | source",
    },
}


def epilog(command: str) -> str:
    # A \b line stops typer from wrapping the paragraph after it.
    return "\n\n".join(["Examples:", *(f"\b\n  # {job}\n  {line}" for job, line in EXAMPLES[command].items())])
