FROM python:3.11.13-slim-bookworm AS base

FROM base AS build
# docker-compose.yml adds `reload`.
ARG EXTRAS=karmada
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY libs libs
COPY services services
COPY tools tools
RUN python -m venv --without-pip /opt/schedbus \
    && python -m pip --python /opt/schedbus/bin/python install -c constraints.txt ".[$EXTRAS]"

FROM base
COPY --from=build /opt/schedbus /opt/schedbus
ENV PATH=/opt/schedbus/bin:$PATH
USER 65532:65532
ENTRYPOINT ["schedbus"]
