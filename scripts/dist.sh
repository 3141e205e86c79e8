#!/usr/bin/env bash
# usage: dist.sh [VERSION]
# Builds the release archives and their checksums into dist/. The default version is git's name for the commit.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${1:-$(git describe --tags --always --dirty)}
if [[ ! $version =~ ^[A-Za-z0-9][A-Za-z0-9._+-]*$ ]]; then
  echo "dist: the version \"$version\" goes into file names; use only letters, digits and . _ + -" >&2
  exit 1
fi

rm -rf dist
for platform in {linux,darwin}_{amd64,arm64}; do
  name=tofubot_${version}_$platform
  mkdir -p "dist/$name"
  CGO_ENABLED=0 GOOS=${platform%_*} GOARCH=${platform#*_} \
    go build -trimpath -ldflags "-s -w -X main.version=$version" -o "dist/$name/" ./cmd/tofubot
  cp -R README.md docs "dist/$name/"
  tar -czf "dist/$name.tar.gz" -C dist "$name"
  rm -r "dist/${name:?}"
done

cd dist
shasum -a 256 ./*.tar.gz | sed 's| \./| |' | tee SHA256SUMS
