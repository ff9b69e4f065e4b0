FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/turnout
COPY . /source
RUN /opt/turnout/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11-slim-bookworm
# The sandbox runs a repository's tests with this image's toolchains. Add those that yours need.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap git nodejs npm openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home turnout \
    && install --directory --owner turnout /var/cache/turnout
COPY --from=build /opt/turnout /opt/turnout
RUN ln -s /opt/turnout/bin/turnout /usr/local/bin/turnout

USER 10001
WORKDIR /home/turnout
ENV TURNOUT_CACHE_DIR=/var/cache/turnout HF_HOME=/var/cache/turnout/huggingface
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=8s --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
# tini passes SIGTERM on, and reaps what git and the sandbox leave behind.
ENTRYPOINT ["tini", "--", "turnout"]
CMD ["api", "--host", "0.0.0.0"]
