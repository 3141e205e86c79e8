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
build() { CGO_ENABLED=0 GOOS=$1 GOARCH=$2 go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$3" ./cmd/tofubot; }

# Setup uploads a Linux binary for the runners, so each archive has those that its own is not.
for arch in amd64 arm64; do build linux $arch "dist/linux/tofubot-linux-$arch"; done
for platform in {linux,darwin}_{amd64,arm64}; do
  name=tofubot_${version}_$platform
  cp -R dist/linux "dist/$name"
  case $platform in
    linux_*) mv "dist/$name/tofubot-${platform/_/-}" "dist/$name/tofubot" ;;
    *) build "${platform%_*}" "${platform#*_}" "dist/$name/tofubot" ;;
  esac
  cp -R README.md docs "dist/$name/"
  tar -czf "dist/$name.tar.gz" -C dist "$name"
  rm -r "dist/${name:?}"
done
rm -r dist/linux

cd dist
shasum -a 256 ./*.tar.gz | sed 's| \./| |' | tee SHA256SUMS
