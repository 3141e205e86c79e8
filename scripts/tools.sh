#!/usr/bin/env bash
# Installs what the tests and the demo need into .tools/, without root: tofu, terragrunt, git-lfs and jq, unless
# they are on the PATH, and a provider mirror. "scripts/tools.sh lint" installs golangci-lint instead, and
# "scripts/tools.sh parity" the tools that the parity suite runs on, and its provider.
set -euo pipefail

tofu_version=1.11.5
lint_version=2.12.2
lfs_version=3.7.1
terragrunt_version=1.0.6
jq_version=1.8.1
parity_tools=(opentofu=1.9.1 "opentofu=$tofu_version" terraform=1.15.5)
providers=(random=3.9.0 local=2.9.0 external=2.4.0 null=3.3.0)

root=$(cd "$(dirname "$0")/.." && pwd)
tools=$root/.tools
mkdir -p "$tools/bin"
PATH=$PATH:$tools/bin
# Files are put together here and then moved, so an interrupted run leaves nothing half installed.
work=$(mktemp -d "$tools/work.XXXXXX")
trap 'rm -rf "$work"' EXIT
conda=$(type -P micromamba || type -P conda || true)
os=$(go env GOHOSTOS)
arch=$(go env GOHOSTARCH)

# from_conda FOLDER PACKAGE...
from_conda() {
  "$conda" create --quiet --yes --prefix "$work/$1" --override-channels --channel conda-forge "${@:2}" >&2
}

# from_release URL ARCHIVE CHECKSUMS
from_release() {
  local file sum=(sha256sum)
  command -v sha256sum >/dev/null || sum=(shasum -a 256)
  for file in "$2" "$3"; do
    curl --fail --silent --show-error --location --retry 3 --output "$work/$file" "$1/$file"
  done
  (cd "$work" && awk -v file="$2" '$2 == file' "$3" | "${sum[@]}" -c - >&2)
}

install_tofu() {
  command -v tofu >/dev/null && return
  echo "Installing OpenTofu $tofu_version into .tools/bin" >&2
  if [[ $conda ]]; then
    from_conda tofu "opentofu=$tofu_version"
    mv "$work/tofu/bin/tofu" "$tools/bin/"
  else
    local archive=tofu_${tofu_version}_${os}_$arch.tar.gz
    from_release "https://github.com/opentofu/opentofu/releases/download/v$tofu_version" \
      "$archive" "tofu_${tofu_version}_SHA256SUMS"
    tar -xzf "$work/$archive" -C "$work" tofu
    mv "$work/tofu" "$tools/bin/"
  fi
}

install_terragrunt() {
  command -v terragrunt >/dev/null && return
  echo "Installing Terragrunt $terragrunt_version into .tools/bin" >&2
  if [[ $conda ]]; then
    from_conda terragrunt --no-deps "terragrunt=$terragrunt_version"
    mv "$work/terragrunt/bin/terragrunt" "$tools/bin/"
  else
    from_release "https://github.com/gruntwork-io/terragrunt/releases/download/v$terragrunt_version" "terragrunt_${os}_$arch" SHA256SUMS
    install "$work/terragrunt_${os}_$arch" "$tools/bin/terragrunt"
  fi
}

install_lfs() {
  command -v git-lfs >/dev/null && return
  echo "Installing git-lfs $lfs_version into .tools/bin" >&2
  if [[ $conda ]]; then
    from_conda lfs "git-lfs=$lfs_version"
    mv "$work/lfs/bin/git-lfs" "$tools/bin/"
  else
    GOBIN=$tools/bin go install "github.com/git-lfs/git-lfs/v3@v$lfs_version"
  fi
}

install_jq() {
  command -v jq >/dev/null && return
  echo "Installing jq into .tools/bin" >&2
  if [[ $conda ]]; then
    from_conda jq jq
    # It finds its libraries beside its own folder.
    rm -rf "$tools/jq" && mv "$work/jq" "$tools/jq" && ln -sf ../jq/bin/jq "$tools/bin/jq"
  else
    from_release "https://github.com/jqlang/jq/releases/download/jq-$jq_version" "jq-${os/darwin/macos}-$arch" sha256sum.txt
    install "$work/jq-${os/darwin/macos}-$arch" "$tools/bin/jq"
  fi
}

install_providers() {
  [[ $(cat "$tools/mirror.versions" 2>/dev/null) == "${providers[*]}" && -d $tools/mirror ]] && return
  echo "Installing the providers ${providers[*]} into .tools/mirror" >&2
  local provider found host
  if [[ $conda ]]; then
    from_conda providers "${providers[@]/#/terraform-provider-}"
    found=$work/providers/plugins/registry.terraform.io
  else
    {
      printf 'terraform {\n  required_providers {\n'
      for provider in "${providers[@]}"; do
        printf '    %s = { version = "%s" }\n' "${provider%=*}" "${provider#*=}"
      done
      printf '  }\n}\n'
    } >"$work/main.tf"
    tofu -chdir="$work" providers mirror "$work/providers" >&2
    found=$work/providers/registry.opentofu.org
  fi
  # OpenTofu and Terraform each look under the name of their own registry, and follow no link there.
  mkdir "$work/mirror"
  for host in registry.opentofu.org registry.terraform.io; do
    cp -RL "$found" "$work/mirror/$host"
  done
  rm -rf "$tools/mirror"
  mv "$work/mirror" "$tools/mirror"
  echo "${providers[*]}" >"$tools/mirror.versions"
}

install_linter() {
  # conda-forge's build does not know its own version.
  [[ $(cat "$tools/lint.version" 2>/dev/null) == "$lint_version" && -x $tools/bin/golangci-lint ]] && return
  echo "Installing golangci-lint $lint_version into .tools/bin" >&2
  rm -f "$tools/bin/golangci-lint"
  if [[ $conda ]]; then
    from_conda lint "golangci-lint=$lint_version"
    mv "$work/lint/bin/golangci-lint" "$tools/bin/"
  else
    GOBIN=$tools/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$lint_version"
  fi
  echo "$lint_version" >"$tools/lint.version"
}

# Prints each program's path.
install_parity_tools() {
  local package folder
  for package in "${parity_tools[@]}"; do
    folder=$tools/parity/${package/=/-}
    if [[ ! -d $folder ]]; then
      [[ $conda ]] || { echo "the parity suite takes its tools from conda-forge; install micromamba or conda" >&2 && exit 1; }
      echo "Installing $package into .tools/parity" >&2
      from_conda "${package/=/-}" "$package"
      mkdir -p "$tools/parity"
      mv "$work/${package/=/-}/bin" "$folder"
    fi
    find "$folder" -name tofu -o -name terraform
  done
}

# No small published provider has a write-only argument or a resource identity.
install_parity_provider() {
  local folder=$tools/mirror/example.test/tofubot/parity/1.0.0/${os}_$arch
  go build -C "$root/cmd/tofubot/testdata/provider" -o "$work/terraform-provider-parity_v1.0.0" .
  mkdir -p "$folder"
  mv "$work/terraform-provider-parity_v1.0.0" "$folder/"
}

case ${1-} in
"")
  install_tofu
  install_terragrunt
  install_lfs
  install_jq
  install_providers
  ;;
lint) install_linter ;;
parity)
  install_parity_provider
  install_parity_tools
  ;;
*)
  echo "usage: scripts/tools.sh [lint|parity]" >&2
  exit 2
  ;;
esac
