# One image for every service and executor. From the repository's root: docker build -f ops/Dockerfile .
FROM python:3.13-slim AS build
WORKDIR /source
COPY ops/installer.lock requirements.lock ./
RUN pip install --no-cache-dir -r installer.lock \
    && uv venv /opt/moorage \
    && uv pip install --python /opt/moorage --require-hashes --compile-bytecode -r requirements.lock
COPY pyproject.toml README.md ./
COPY libs libs
COPY services services
RUN hatchling build --target wheel \
    && uv pip install --python /opt/moorage --no-deps --compile-bytecode dist/*.whl

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home --home-dir /var/lib/moorage moorage \
    && install --directory --owner 10001 /var/cache/moorage
COPY --from=build /opt/moorage /opt/moorage
COPY --chmod=644 ops/compose/make_secrets.py /opt/moorage/
# The scheduler compiles its kernels for the processor that it finds, and must be able to keep them.
ENV PATH=/opt/moorage/bin:$PATH MOORAGE_HOME=/var/lib/moorage NUMBA_CACHE_DIR=/var/cache/moorage
# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001
WORKDIR /var/lib/moorage
ENTRYPOINT ["moorage"]
