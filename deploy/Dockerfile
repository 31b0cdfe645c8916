# From the repository's top: docker build -f deploy/Dockerfile -t baccarat .
ARG PYTHON_IMAGE=python:3.11-slim

FROM ${PYTHON_IMAGE} AS build
WORKDIR /build
COPY pyproject.toml requirements.lock README.md ./
COPY deploy/roles.sql deploy/
COPY migrations migrations
COPY proto proto
COPY service service
# The environment gets no pip of its own, so none reaches the image with it.
RUN python -m venv --without-pip /opt/baccarat \
    && python -m pip --python /opt/baccarat/bin/python install --no-cache-dir --only-binary :all: \
        --constraint requirements.lock '.[traces]'
# A new Docker volume takes the owner of the folder that it covers.
RUN mkdir -p /build/state/keys /build/state/checkpoint

FROM ${PYTHON_IMAGE}
COPY --from=build /opt/baccarat /opt/baccarat
COPY --from=build --chown=10001:10001 /build/state /var/lib/baccarat
ENV PATH=/opt/baccarat/bin:$PATH PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1
# Every address, IPv6 and IPv4, on a host that has either or both.
ENV BACCARAT_GRPC_LISTEN=[::]:50051 BACCARAT_HTTP_LISTEN=[::]:8080 BACCARAT_PROBE_LISTEN=[::]:9090
WORKDIR /var/lib/baccarat
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 50051 8080 9090
ENTRYPOINT ["baccarat"]
CMD ["serve"]
