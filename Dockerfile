# Any base with Python 3.11 or later, venv and sh will do.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY requirements.lock ./
RUN python3 -m venv /opt/podwright \
 && /opt/podwright/bin/pip install --quiet --compile --require-hashes -r requirements.lock
COPY . ./
RUN /opt/podwright/bin/pip install --quiet --compile --no-deps . \
 && /opt/podwright/bin/pip uninstall --quiet --yes pip setuptools

FROM ${BASE}
# Only the meter needs this library, so a base without apt still builds. A base that has it needs no package mirror.
RUN if command -v apt-get >/dev/null && ! python3 -c "import ctypes; ctypes.CDLL('libnftables.so.1')" 2>/dev/null; then \
      apt-get update -qq \
   && apt-get install -qq --no-install-recommends libnftables1 \
   && apt-get clean && rm -rf /var/lib/apt/lists/*; \
    fi
# The official images ship the standard library without bytecode, and a read-only root could never add it.
RUN python3 -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2)"
COPY --from=build /opt/podwright /opt/podwright
ENV PATH=/opt/podwright/bin:/usr/local/bin:/usr/bin:/bin
USER 65532:65532
EXPOSE 10250 8080
ENTRYPOINT ["podwright"]
CMD ["serve", "--self-managed-tls"]
