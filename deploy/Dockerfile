# One processor. From the repository's root: docker build --file deploy/Dockerfile --tag loopwatch .
FROM python:3.13.16-slim-trixie AS build
WORKDIR /build
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY processors ./processors
RUN python -m venv /opt/loopwatch
RUN /opt/loopwatch/bin/pip wheel --no-deps --wheel-dir dist .
RUN /opt/loopwatch/bin/pip install --constraint constraints.txt dist/loopwatch-*.whl

FROM python:3.13.16-slim-trixie
RUN groupadd --gid 10001 loopwatch \
    && useradd --uid 10001 --gid 10001 --create-home --home-dir /var/lib/loopwatch loopwatch
COPY --from=build /opt/loopwatch /opt/loopwatch
ENV PATH=/opt/loopwatch/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    LOOPWATCH_DATA_DIR=/var/lib/loopwatch \
    LOOPWATCH_HTTP_HOST=0.0.0.0 \
    LOOPWATCH_HTTP_PORT=6066
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 6066
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "-c", \
    "import http.client, os; \
    server = http.client.HTTPConnection('127.0.0.1', int(os.environ['LOOPWATCH_HTTP_PORT'])); \
    server.request('GET', '/healthz'); \
    raise SystemExit(server.getresponse().status != 200)"]
ENTRYPOINT ["loopwatch"]
CMD ["run"]
