"""One small Dockerfile for each form. A line that starts with - goes, and one that starts with + takes its place."""

import codecs
from pathlib import Path

import pytest

from tests.support.dockerfiles import GET, MODULE, TOOL, URL, read
from webhook.files.dockerfile.source import Dockerfile
from webhook.files.sources.reading import read_inputs

IMAGE = "ghcr.io/grpc-ecosystem/grpc-health-probe:v0.4.40"
SUM = "ab" * 32

REMOVED = {
    "own RUN": f"""
        FROM alpine

        -# Fetch the health probe
        -ARG GRPC_HEALTH_PROBE_VERSION=v1
        -RUN wget -qO{TOOL} https://{MODULE}/releases/download/$GRPC_HEALTH_PROBE_VERSION/x \\
        -  && chmod +x {TOOL}
        -
        # Café
        RUN echo "a # b" $((1<<2)) # c
        CMD ["app"]""",
    "start of a chain": f"""
        FROM alpine
        -RUN PROBE_VERSION=1 && {GET}$PROBE_VERSION && \\
        -    make
        +RUN make""",
    "middle of a chain": f"""
        FROM alpine
        RUN apk add wget > /log && \\
        -    # the probe
        -    {GET} && \\
            # tidy up
            apk del wget""",
    "end of a chain": f"""
        FROM alpine
        -RUN make \\
        -  && {GET}
        +RUN make""",
    "comment after the start of a chain": f"""
        FROM alpine
        -RUN {GET} \\
        +RUN \\
          # build
        -  && make
        +  make""",
    "announcement": f"""
        FROM alpine
        -RUN echo "Installing grpc_health_probe" && {GET} && go
        +RUN go""",
    "semicolons": f"""
        FROM alpine
        RUN set -eux; \\
        -    {GET} && chmod +x {TOOL}; \\
            make""",
    "what later commands rely on": f"""
        FROM alpine
        -RUN cd /src && V=1 && {GET}$V && make V=$V
        +RUN cd /src && V=1 && make V=$V
        -RUN export GOOS=linux && go install {MODULE}@latest && make
        +RUN export GOOS=linux && make
        -RUN set -e; cd /bin; curl -fsSLO {URL}; mv grpc_health_probe-linux-amd64 grpc_health_probe""",
    "if by architecture": f"""
        FROM alpine
        -RUN if [ "$(uname -m)" = x86_64 ]; then \\
        -      {GET}; \\
        -    elif [ "$(uname -m)" = aarch64 ]; then {GET}; else echo no >&2; exit 1; fi && \\
        -    chmod +x {TOOL}""",
    "case by architecture": f"""
        FROM alpine
        -ARG TARGETARCH
        -RUN case $TARGETARCH in amd64) A=x;; arm*) A=y;; *) exit 1;; esac; {GET}-$A""",
    "case that others need": f"""
        FROM alpine
        RUN case $(uname -m) in x86_64) A=x;; *) A=y;; esac \\
        - && {GET}-$A \\
         && wget https://example.com/$A""",
    "heredoc": f"""
        FROM alpine
        RUN <<EOF
        set -e
        -# grpc_health_probe
        -{GET}
        # build
        make # all of it
        -chmod +x {TOOL} # too
        EOF
        -RUN bash -e <<'END'
        -set -u
        -{GET}
        -END""",
    "exec form": f"""
        FROM alpine
        -RUN ["wget", "-O", "{TOOL}", "{URL}"]
        -RUN ["sh", "-c", "{GET} && chmod +x {TOOL}"]
        -RUN ["chmod", "+x", "{TOOL}", "/app"]
        +RUN ["chmod", "+x", "/app"]""",
    "escape directive": f"""
        # escape=`
        FROM alpine
        RUN make && `
        -    {GET} && `
            make install""",
    "several sources": """
        FROM alpine
        -COPY --chmod=555 grpc_health_probe app /bin/
        +COPY --chmod=555 app /bin/
        -COPY ["a", "out/grpc-health-probe", "/bin/"]
        +COPY ["a", "/bin/"]""",
    "several variables": f"""
        FROM alpine
        -ENV PROBE_VERSION=1 \\
        -    LANG=C
        +ENV LANG=C
        ENV VERSION=2
        ARG TARGETARCH
        -ADD --chmod=755 {URL}$PROBE_VERSION$VERSION$TARGETARCH {TOOL}
        RUN make""",
    "checksums": f"""
        FROM alpine
        -RUN {GET} && echo "{SUM}  {TOOL}" | sha256sum -c -
        -RUN echo '{SUM}  {TOOL}' > sum && sha256sum -c sum && rm sum other
        +RUN rm other""",
    "pipeline": f"""
        FROM alpine
        -RUN curl -s https://api.github.com/repos/grpc-ecosystem/grpc-health-probe/releases/latest \\
        -  | jq -r .url | xargs -I {{}} wget -qO{TOOL} {{}} && chmod +x {TOOL}""",
    "clone": f"""
        FROM golang
        -RUN git clone -b v1 https://{MODULE} src && cd src && go build -o {TOOL} . && cd .. && rm -r src && make
        +RUN make""",
    "package": """
        FROM wolfi
        -RUN apk add --no-cache grpc-health-probe tini
        +RUN apk add --no-cache tini""",
    "passing name": f"""
        FROM alpine
        -RUN curl -L {URL} > /tmp/p && install -m 755 /tmp/p {TOOL} && rm /tmp/p""",
    "own stage": f"""
        -ARG TAG=1
        -FROM golang AS fetch
        -ARG TAG
        -RUN apk add git
        -RUN go install {MODULE}@$TAG
        -
        FROM golang
        RUN make
        FROM scratch
        -COPY --from=fetch /go/bin/grpc-health-probe /bin/
        -COPY --from=1 /app /app
        +COPY --from=0 /app /app""",
    "the tool's image": f"""
        -FROM {IMAGE} AS probe
        FROM alpine
        -COPY --from=probe /ko-app/grpc-health-probe {TOOL}
        -COPY --from=probe /ko-app/* /usr/bin/
        -RUN --mount=from=probe,target=/m cp /m/ko-app/grpc-health-probe /bin/""",
    "stage that another names": f"""
        FROM alpine AS base
        -RUN {GET}
        FROM base AS final
        -COPY --from=base {TOOL} /usr/bin""",
    "last stage": f"""
        FROM alpine AS without-grpc-health-probe
        USER 1000
        -
        -FROM without-grpc-health-probe
        -USER root
        -RUN {GET}
        -USER 1000""",
    "last stage that sets off a trigger": f"""
        FROM alpine AS app
        ONBUILD RUN make
        FROM app
        -RUN {GET}""",
    "last stage that picks the image": f"""
        FROM alpine AS app
        FROM alpine AS debug
        FROM app
        -RUN {GET}""",
    "version check": f"""
        FROM alpine
        -RUN {GET} && {TOOL} --version && make
        +RUN make
        -RUN grpc_health_probe -version 2>&1 | grep 0.4""",
    "comments": f"""
        FROM alpine
        # Keep this list sorted.
        -# hadolint ignore=DL3047
        -RUN {GET}

        # hadolint ignore=DL3018
        RUN apk add tini && \\
            # Ask before changing the mirror.
        -    {GET} && \\
            make""",
    "lines that must parse": f"""
        FROM golang:${{V%.*}}
        WORKDIR "/a b"
        COPY [a-z]*.go ./
        -RUN {GET}""",
    "heredoc lines that the builder would join": f"""
        FROM alpine
        RUN <<EOF
        # not continued \\
        -{GET}
        -make && \\
        -  chmod +x {TOOL}
        +make
        make install
        EOF""",
    "stages that other flags name": f"""
        FROM alpine AS one
        -RUN {GET} && rm {TOOL}
        FROM alpine AS two
        FROM alpine
        -COPY --from=two /grpc_health_probe /bin/
        -COPY --from=one /grpc_health_probe /bin/
        ONBUILD COPY --from=one /etc/passwd /
        RUN --mount=FROM=two,target=/m make""",
    "variables that a program may inherit": f"""
        FROM alpine
        ENV HEALTH_URL=/ready PROBE_PORT=80
        -RUN VERSION=1 && {GET}$VERSION$PROBE_PORT && make
        +RUN VERSION=1 && make""",
    "folder that the next step makes alike": """
        FROM alpine
        -COPY grpc_health_probe /app/
        COPY server /app/server""",
    "usual folder of a full distribution": """
        FROM debian:12
        -COPY --chown=7 grpc_health_probe /usr/local/bin/
        COPY server /usr/local/bin""",
    "usual folder that nothing needs": """
        FROM example.com/static
        -COPY grpc_health_probe /usr/local/bin/
        COPY server /server""",
    "folder of the shell": """
        FROM example.com/ours
        -COPY grpc_health_probe /bin/
        RUN make""",
    "caches that nothing needs": f"""
        FROM golang
        -RUN go install {MODULE}@v1 && {GET}
        RUN rm -rf /go/pkg /root/.cache /root/.wget-hsts && chown -R 7 /go /root""",
    "folder with other files": f"""
        FROM alpine AS tools
        WORKDIR /tools
        -RUN wget {URL}
        RUN wget -O /tools/helm https://example.com/helm
        FROM scratch
        COPY --from=tools /tools/* /bin/""",
}

LEFT_WHOLE = {
    "skipped if it fails": (f"FROM a\nRUN set -e; {GET} && mkdir /data; make", 2, "may fail unnoticed"),
    "renamed": (f"FROM a\nRUN wget -O /bin/check {URL}", 2, "renamed to /bin/check"),
    "renamed by COPY": (f"FROM a AS b\nRUN {GET}\nFROM c\nCOPY --from=b {TOOL} /hc", 4, "renamed to /hc"),
    "linked": (f"FROM a\nRUN {GET} && ln -s {TOOL} /bin/hc", 2, "renamed to /bin/hc"),
    "named by ENV": (f"FROM a\nENV CHECK={TOOL}\nRUN wget -O $CHECK {URL}", 2, "$CHECK"),
    "empty wildcard": (
        f"FROM golang AS b\nRUN go install {MODULE}@v1 && go build -o /app\nFROM c\nCOPY --from=b /go/bin/* /bin/",
        4,
        "may match nothing",
    ),
    "absent folder": (f"FROM a AS b\nADD {URL} /out/\nRUN x\nFROM c\nCOPY --from=b /out /bin", 3, "need /out"),
    "narrow wildcard": (f"FROM a\nRUN {GET} && cp /bin/grpc_* /out/", 2, "may match nothing"),
    "own sources": ("FROM a\nCOPY cmd/grpc-health-probe cmd/\nRUN make", 2, "more than the tool"),
    "chmod of a wildcard": (f"FROM alpine\nRUN wget -P /tmp {URL} && chmod +x /tmp/* && x", 2, "may match nothing"),
    "folder that it made": (f"FROM a\nADD {URL} /out/\nRUN cp x /out/x", 2, "remove the folder /out"),
    "mixed branches": (f"FROM a\nRUN if x; then {GET}; else make; fi", 2, "branch"),
    "fallback": (f"FROM a\nRUN make || {GET}", 2, "||"),
    "with a fallback": (f"FROM a\nRUN {GET} || make", 2, "||"),
    "two downloads": (f"FROM a\nRUN wget {URL} https://example.com/b", 2, "not known"),
    "installer": (f"FROM a\nRUN ./get {URL}", 2, "not known"),
    "loop": (f"FROM a\nRUN for m in {MODULE} b; do go install $m; done", 2, "not known"),
    "unknown handling": (f"FROM a\nRUN {GET}\nRUN sign {TOOL}", 3, "not known"),
    "shared checksums": (f"FROM a\nRUN {GET} && echo '{SUM}  {TOOL}' >> s && sha256sum -c s", 2, "not known"),
    "mixed quotes": (f"FROM a\nRUN sh -c '{GET} && make'", 2, "quoted"),
    "built on the tool": (f"FROM {IMAGE}\nCOPY app /", 1, "own image"),
    "ONBUILD": (f"FROM a\nONBUILD RUN {GET}", 2, "not known"),
    "broken shell": (f"FROM a\nRUN if {GET}", 2, "not known"),
    "template": (f"FROM a\n{{% if x %}}\nRUN {GET}", 2, "cannot be parsed"),
    "too large": (f"FROM a\nRUN {GET}\n" + "#\n" * 70_000, 1, "limit"),
    "too deep": (f"FROM a\nRUN {GET}; " + "( " * 2000 + "x" + " )" * 2000, 1, "too deeply"),
    "folder of another owner": ("FROM a\nCOPY --chown=7 grpc_health_probe /app/\nCOPY b /app/b", 2, "/app"),
    "folder in an empty image": (f"FROM scratch\nADD {URL} {TOOL}\nCOPY server /bin", 3, "need /bin"),
    "folder that a script may need": (
        f"FROM a AS b\nADD {URL} /out/\nRUN ./build\nFROM c\nCOPY --from=b /x /",
        3,
        "/out",
    ),
    "folder that is read": (f"FROM a\nRUN {GET} && ls /bin > /list", 2, "may read"),
    "Go's folder": (f"FROM a\nRUN go install {MODULE}@v1 && cp b /go/bin/", 2, "/go/bin"),
    "go get": (f"FROM a\nRUN go get {MODULE} example.com/other", 2, "not known"),
    "unknown option": (f"FROM a\nRUN curl -c /jar -o {TOOL} {URL}", 2, "not known"),
    "substitution with effects": (f"FROM a\nRUN {GET}$(./configure)", 2, "not known"),
    "file of other work": (f"FROM a\nCOPY b /tmp/p\nRUN wget -O /tmp/p {URL} && mv /tmp/p {TOOL}", 3, "other work"),
    "chain under set -e": (f"FROM a\nRUN set -e; x && {GET}; y", 2, "ignored today"),
    "chain under a strict SHELL": (f'FROM a\nSHELL ["sh", "-ec"]\nRUN x && {GET}; y', 3, "ignored today"),
    "status": (f"FROM a\nRUN x; {GET}; echo $? > /status", 2, "command before it"),
    "run under another name": (
        f"FROM a AS b\nRUN wget -O /bin/hc {URL}\nRUN hc\nFROM c\nCOPY --from=b /x /",
        3,
        "not known",
    ),
    "test for an optional tool": (f"FROM a\nRUN if [ $A ]; then {GET}; fi\nRUN [ -x {TOOL} ] && x; y", 3, "not known"),
    "mounted": (f"FROM a AS b\nRUN {GET}\nFROM c\nRUN --mount=from=b,target=/m make", 4, "holds the tool"),
    "unfinished heredoc": (f"FROM a\nRUN <<EOF\n{GET}", 2, "cannot be parsed"),
}


def sides(marked):
    lines = [line.removeprefix(" " * 8) + "\n" for line in marked.split("\n")[1:]]
    before = "".join(line.removeprefix("-") for line in lines if line[0] != "+")
    return before, "".join(line.removeprefix("+") for line in lines if line[0] != "-")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.removesuffix("\n").encode(),
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
    ],
    ids=["plain", "no last newline", "BOM and CRLF", "UTF-16"],
)
@pytest.mark.parametrize("form", REMOVED)
def test_the_install_goes_and_all_else_stays(tmp_path, form, save):
    before, after = sides(REMOVED[form])
    dockerfile = read(tmp_path, save(before))
    assert dockerfile.obstacle is None
    assert dockerfile.edit.data == save(after)
    mentions = {number for number, line in enumerate(before.split("\n"), 1) if "grpc" in line.lower()}
    assert {each.line for each in dockerfile.explained} == mentions
    assert read(tmp_path, save(after)).installs == []


@pytest.mark.parametrize(
    "script",
    [
        f"{GET} && make; ls",
        f"{GET}; mv {TOOL} /opt/bin/grpc_health_probe && echo done && make; mkdir -p /opt/bin",
        f"set -e; {GET} && echo done && make; ls",
        f"{GET} && export MODE=fast; make",
        f"{GET}; chmod +x {TOOL} /server && make; ls",
        f"{GET} && make || true",
        f"{GET} && echo done || make",
        f"{GET} && make || exit 0",
        f"{GET} && make &",
        f"{GET} && make || exit 1 & wait",
        f"<<EOF\n{GET} && make\nls\nEOF",
    ],
)
def test_an_install_whose_unnoticed_failure_decides_what_else_runs_is_left_whole(tmp_path, script):
    dockerfile = read(tmp_path, f"FROM debian\nRUN {script}\n")
    assert dockerfile.edit is None
    assert "may fail unnoticed" in dockerfile.obstacle.cause or "other work by ||" in dockerfile.obstacle.cause


@pytest.mark.parametrize(
    ("script", "left"),
    [
        (f"ls; {GET} && make", "ls; make"),
        (f"{GET}; make && ls; ls", "make && ls; ls"),
        (f"make && {GET}; ls", "make; ls"),
        (f"ls && {GET} && echo done; make", "ls && echo done; make"),
        (f"PROBE_VERSION=1 && make; {GET}$PROBE_VERSION; ls", "make; ls"),
        (f"{GET} && make || exit 1; ls", "make || exit 1; ls"),
    ],
)
def test_an_install_that_guards_no_work_or_fails_the_build_goes(tmp_path, script, left):
    assert read(tmp_path, f"FROM debian\nRUN {script}\n").edit.text == f"FROM debian\nRUN {left}\n"


@pytest.mark.parametrize("form", LEFT_WHOLE)
def test_what_cannot_go_cleanly_is_left_whole_and_named(tmp_path, form):
    text, line, reason = LEFT_WHOLE[form]
    dockerfile = read(tmp_path, text)
    assert dockerfile.installs
    assert dockerfile.edit is None
    assert dockerfile.obstacle.subject == f"line {line}"
    assert reason in dockerfile.obstacle.cause
    assert "take the tool out of line" in dockerfile.obstacle.next_step.advice


@pytest.mark.parametrize(
    "base", ["example.com/static", "example.com/python:3", "example.com/distroless/static", "alpine-ish", "$BASE"]
)
@pytest.mark.parametrize("folder", ["/usr/local/bin", "/usr/bin"])
@pytest.mark.parametrize("later", ["COPY server {}", "COPY --chown=8 server {}/", "RUN ./setup", "RUN ./install"])
def test_only_a_full_distribution_is_trusted_to_have_the_usual_folders(tmp_path, base, folder, later):
    steps = f"COPY --chown=7 grpc_health_probe {folder}/\n{later.format(folder)}\n"
    assert read(tmp_path, f"FROM alpine:3\n{steps}").edit
    assert (
        "change line 3 to work without the install" in read(tmp_path, f"FROM {base}\n{steps}").obstacle.next_step.advice
    )


GO_INSTALL = f"go install {MODULE}@v1"


@pytest.mark.parametrize(
    ("install", "later"),
    [
        (GO_INSTALL, "RUN chown -R 1000 /go/pkg"),
        (GO_INSTALL, "RUN rm -r /root/.cache/go-build"),
        (GO_INSTALL, "RUN rm -r /home/app/.config/go"),
        (GO_INSTALL, "RUN rm -r ~/go"),
        (GO_INSTALL, "RUN rm -r pkg"),
        (GO_INSTALL, "RUN cd /go && du p*/mod"),
        (GO_INSTALL, "RUN rm -r $(go env GOMODCACHE)"),
        (GO_INSTALL, "FROM scratch\nCOPY --from=b /go/pkg/mod /licenses"),
        (GO_INSTALL, "FROM alpine\nCOPY --from=b /go /out\nRUN rm -r /out/pkg"),
        (f"GOCACHE=/c/build {GO_INSTALL}", "RUN rm -r /c"),
        (GET, "RUN rm /root/.wget-hsts"),
        (GET, "RUN rm ~/.wget*"),
        (f"V=$(wget -qO- {URL}) && curl -o {TOOL} {URL}$V", "RUN rm ~/.wget-hsts"),
    ],
)
def test_a_step_that_needs_what_the_install_left_on_the_side_keeps_the_file_whole(tmp_path, install, later):
    text = f"FROM golang AS b\nRUN {install}\n{later}"
    obstacle = read(tmp_path, text).obstacle
    assert obstacle.subject == f"line {len(text.splitlines())}"
    assert "created or filled" in obstacle.cause


def test_the_advice_names_every_line_that_must_be_mended(tmp_path):
    text = f"FROM scratch\nCOPY grpc_health_probe {TOOL}\nCOPY server /bin\nCOPY a /a\nCOPY client /bin\n"
    assert "out of line 2 yourself, change lines 3, 5 to work" in read(tmp_path, text).obstacle.next_step.advice
    assert "out of line 2 yourself, then" in read(tmp_path, f"FROM a\nADD {URL} /out/\n").obstacle.next_step.advice


@pytest.mark.parametrize(
    ("steps", "line"),
    [
        (f"RUN {GET}\nHEALTHCHECK CMD /bin/grpc_health* -addr=:80", 3),
        (f"HEALTHCHECK CMD /bin/grpc_health* -addr=:80\nRUN {GET}", 2),
        (f'RUN {GET}\nCOPY grpc.txt /bin/\nCMD ["sh", "-c", "/bin/grpc* -addr=:80"]', 4),
        (f"ENTRYPOINT ./*_pro?e\nFROM b\nWORKDIR /bin\nRUN {GET}", 2),
        (f"RUN wget -O /bin/hc {URL}\nHEALTHCHECK CMD hc", 3),
    ],
)
def test_a_command_that_runs_the_tool_without_naming_it_is_a_use(tmp_path, steps, line):
    assert read(tmp_path, f"FROM alpine AS b\n{steps}\n").edit is None
    assert [each.line for each in read_inputs([str(tmp_path)]).account().uses] == [line]


@pytest.mark.parametrize("command", ["CMD /bin/serv*", "CMD java -cp /bin/* Main"])
def test_a_wildcard_for_other_files_is_no_use(tmp_path, command):
    assert read(tmp_path, f"FROM alpine\nRUN {GET}\nCOPY a.jar /bin/\n{command}\n").edit
    assert read_inputs([str(tmp_path)]).account().uses == []


@pytest.mark.parametrize("flaw", ["{% if x %}\n", "#\n" * 70_000], ids=["template", "too large"])
def test_the_install_in_a_file_that_cannot_be_read_is_no_use(tmp_path, flaw):
    dockerfile = read(tmp_path, f"FROM a\nRUN {GET}\nRUN chmod +x {TOOL}\nHEALTHCHECK CMD {TOOL}\n{flaw}")
    assert {each.line for each in dockerfile.explained} == {2, 3}


SAMPLES = {
    "chown-dropped": (
        'FROM alpine:3.19\nWORKDIR /app\nRUN chown -R app /app\nUSER app\nCOPY bin/server .\nCMD ["/app/server"]\n'
    ),
    "renovate-comment": "FROM base\nENV OTHER_VERSION=v2\nRUN get-other $OTHER_VERSION\n",
    "retry-loop": "FROM alpine:3.20\nCOPY ledger /ledger\n",
    **dict.fromkeys(["dest-becomes-file", "glob-usr-local-bin", "rm-tmp", "semi-last", "wget-P"]),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_samples_are_edited_exactly_or_left_with_a_reason(tmp_path, name):
    dockerfile = read(tmp_path, (Path(__file__).with_name("dockerfiles") / f"{name}.Dockerfile").read_bytes())
    assert (dockerfile.edit and dockerfile.edit.text) == SAMPLES[name]
    assert bool(dockerfile.obstacle) == (SAMPLES[name] is None)


@pytest.mark.parametrize(
    "use",
    [
        f'HEALTHCHECK CMD ["{TOOL}", "-addr=:80"]',
        "CMD grpc_health_probe -addr=:80",
        f"ENTRYPOINT {TOOL}",
        f"ONBUILD RUN {TOOL} -addr=:80",
        f"RUN {TOOL} -addr=:80",
        f"RUN echo '{TOOL} -addr=:80' > /check.sh",
    ],
)
def test_a_use_stays_and_is_not_explained(tmp_path, use):
    dockerfile = read(tmp_path, f"FROM a\nRUN {GET}\n{use}\n")
    assert dockerfile.installs == [2]
    assert {each.line for each in dockerfile.explained} == {2}
    assert "RUN" in use or dockerfile.edit.text == f"FROM a\n{use}\n"


@pytest.mark.parametrize(
    "text", [f"FROM a\nRUN {GET} && {TOOL} -addr=:80\n", f"FROM a\nARG P={TOOL}\nADD {URL} $P\nRUN $P -addr=:80\n"]
)
def test_a_line_that_also_serves_a_use_is_not_explained(tmp_path, text):
    assert 2 not in {each.line for each in read(tmp_path, text).explained}


def test_a_project_named_after_the_tool_does_not_install_it(tmp_path):
    text = "FROM a\nWORKDIR /grpc-health-probe-sample\nCOPY . .\nRUN go build -o grpc-health-probe-sample\n"
    assert read(tmp_path, text).installs == []
    assert read(tmp_path, "FROM a\nRUN cd /grpc-health-probe && go build -o /app\n").installs == []


def test_the_images_that_the_tool_is_copied_from(tmp_path):
    copies = "".join(f"COPY --from={each} /bin/grpc_health_probe /bin/\n" for each in ("b", "tools:2"))
    text = f"ARG B=base:1\nFROM $B AS b\nFROM scratch\nCOPY --from=other:3 /a /\n{copies}"
    assert read(tmp_path, text).copies_tool_from == ["base:1", "tools:2"]


def test_which_files_are_dockerfiles(tmp_path):
    names = ["Containerfile", "Dockerfile-dev", "a.dockerfile", "dockerfile.release"]
    for name in [*names, "Dockerfile.md", "recipe"]:
        (tmp_path / name).write_text(f"# syntax=x\nFROM a\nRUN {GET}\n")
    (tmp_path / "Dockerfile").write_text("FROM a\n")

    def found(path):
        return [each.file.path.name for each in read_inputs([str(path)]).contents if isinstance(each, Dockerfile)]

    assert found(tmp_path) == names
    assert found(tmp_path / "recipe") == ["recipe"]
