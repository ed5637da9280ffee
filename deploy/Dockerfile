# One image for every role. From the repository's root:
#   docker build -f deploy/Dockerfile -t space .
# To skip the compilation, fill DIR/out with deploy/collect, and add --build-context build=DIR.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
# "seed base code-runtime" adds the templates that E2B's clients expect, and 1.8 GB.
ARG TEMPLATES=seed
# "no" leaves out Firecracker, which is downloaded from its releases.
ARG FIRECRACKER=yes
ARG SPACE_FIRECRACKER_RELEASES
ARG SPACE_FIRECRACKER_SHA256
WORKDIR /src
COPY . .
# scripts/setup skips Firecracker when there is no KVM, as in an image build, so it is installed
# explicitly.
RUN --mount=type=cache,target=/src/build,sharing=locked \
    --mount=type=cache,target=/var/cache/space,sharing=locked \
    scripts/setup && \
    if [ "${FIRECRACKER}" = no ]; then rm -f /var/cache/space/bin/firecracker; \
    else scripts/lib/install-firecracker; fi && \
    for template in ${TEMPLATES}; do scripts/lib/make-system-image "$template" || exit; done && \
    deploy/collect /out build/space ${TEMPLATES}

FROM ${BASE}
RUN apt-get update && \
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates libcurl4 libisal2 libldns3 libnghttp2-14 libnss3-tools libmnl0 libnftables1 libpq5 libsqlite3-0 libssl3 \
      libzstd1 libprometheus-cpp-core1.0 \
      e2fsprogs xfsprogs erofs-utils git qemu-system-x86 && \
    rm -rf /var/lib/apt/lists/*
COPY --from=build /out/ /
# Only workers need root, and their pods ask for it.
USER 65532:65532
ENTRYPOINT ["space"]
