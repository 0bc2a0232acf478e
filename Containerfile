# docker build --file Containerfile --tag IMAGE .
# Both stages are Debian 12, so that the binary finds the C library that it was linked against.
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin machine-refresh

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/machine-refresh /machine-refresh
COPY LICENSE /LICENSE
# A number, because the kubelet cannot check runAsNonRoot against a name.
USER 65532:65532
ENTRYPOINT ["/machine-refresh"]
CMD ["run"]
