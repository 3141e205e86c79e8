# tofubot, git and OpenTofu, for the CI component's jobs. This file has not been built yet: the
# first pipeline of .gitlab-ci.yml is its first test.

FROM golang:1.26-alpine AS tofubot
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/ ./cmd/tofubot

FROM alpine:3.22 AS tofu
ARG TOFU_VERSION=1.11.5
ARG TARGETARCH
WORKDIR /out
RUN release=https://github.com/opentofu/opentofu/releases/download/v$TOFU_VERSION \
 && archive=tofu_${TOFU_VERSION}_linux_${TARGETARCH:-amd64}.tar.gz \
 && wget -q "$release/$archive" "$release/tofu_${TOFU_VERSION}_SHA256SUMS" \
 && grep " $archive\$" "tofu_${TOFU_VERSION}_SHA256SUMS" >checksum \
 && sha256sum -c checksum \
 && tar -xzf "$archive" tofu

FROM alpine:3.22
# Modules are fetched over SSH, and provisioners expect bash.
RUN apk add --no-cache bash ca-certificates curl git openssh-client
COPY --from=tofu /out/tofu /usr/local/bin/
COPY --from=tofubot /out/tofubot /usr/local/bin/
CMD ["tofubot", "--help"]
