# The image for KubeRay's autoscaler sidecar and for the Helm chart: see docs/kubernetes.md.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
# Cargo reads every member of the workspace, though this one is not built.
COPY tests/scripted-gcs tests/scripted-gcs
RUN cargo build --locked --profile dist

FROM debian:bookworm-slim
COPY --from=build /source/target/dist/rayfit /usr/local/bin/rayfit
# An https:// dashboard or webhook is checked against these.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY deploy/ray /usr/local/bin/ray
# Ray's images run as this user, and the sidecar shares their /tmp/ray.
USER 1000:100
ENTRYPOINT ["rayfit"]
