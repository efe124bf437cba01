# `make dist` gives the same image without a daemon: it runs these scripts, and reads the last stage.
FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
ARG TARGETARCH
ARG PGO=perf/default.pgo
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN deploy/packages/make-programs "$TARGETARCH" /programs
RUN deploy/container/make-rootfs "$TARGETARCH" /programs /rootfs.tar && mkdir /rootfs && tar -xf /rootfs.tar -C /rootfs

FROM scratch
COPY --from=build /rootfs /
LABEL org.opencontainers.image.title=klamm
ENV PATH=/usr/local/bin:/usr/bin
ENV KLAMM_IMAGE=true
USER 1000:1000
WORKDIR /var/lib/kafka
VOLUME /var/lib/kafka/data
EXPOSE 9092/tcp
# No ENTRYPOINT, since Testcontainers puts a shell in place of the command.
CMD ["/etc/kafka/docker/run"]
