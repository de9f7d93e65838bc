FROM python:3.11.13-slim-bookworm AS base

FROM base AS install
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY libs libs
COPY services services
COPY tools tools
# docker-compose.yml adds `reload`.
ARG EXTRAS=karmada
RUN python -m venv --without-pip /opt/schedbus \
    && python -m pip --python /opt/schedbus/bin/python install --no-cache-dir -c constraints.txt ".[$EXTRAS]"

# No service fetches servers or draws a screen.
FROM install AS trim
RUN python -m pip --python /opt/schedbus/bin/python uninstall --yes py-rattler textual

FROM base AS runtime
ENV PATH=/opt/schedbus/bin:$PATH
USER 65532:65532
ENTRYPOINT ["schedbus"]

FROM runtime AS development
COPY --from=install /opt/schedbus /opt/schedbus

FROM runtime AS production
COPY --from=trim /opt/schedbus /opt/schedbus
