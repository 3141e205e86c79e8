# tofubot's own pipeline. A project that uses tofubot includes templates/tofubot.yml instead.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_TAG

stages: [test, build, release]

default:
  interruptible: true

.go:
  image: golang:1.26-bookworm
  variables:
    # Under .tools/, which Go's ./... and git both skip.
    GOMODCACHE: $CI_PROJECT_DIR/.tools/go/modules
    GOCACHE: $CI_PROJECT_DIR/.tools/go/build
  cache:
    key:
      prefix: $CI_JOB_NAME
      files: [go.sum, scripts/tools.sh]
    paths: [.tools/]

test:
  extends: .go
  stage: test
  script: [make test]

lint:
  extends: .go
  stage: test
  script: [make lint]

archives:
  extends: .go
  stage: build
  script:
    - scripts/dist.sh "${CI_COMMIT_TAG:-$CI_COMMIT_SHORT_SHA}"
  artifacts:
    paths: [dist/]
    expire_in: 7 days

# Every pipeline builds the image and runs its programs. Only a tag's pushes it.
container:
  stage: build
  image: docker:28
  services: [docker:28-dind]
  variables:
    DOCKER_TLS_CERTDIR: /certs
  script:
    - version=${CI_COMMIT_TAG:-$CI_COMMIT_SHORT_SHA}
    - docker build --build-arg "VERSION=$version" --tag tofubot .
    - docker run --rm tofubot sh -c 'tofubot --version && tofu version && git --version'
    - |
      if [ -n "$CI_COMMIT_TAG" ]; then
        echo "$CI_REGISTRY_PASSWORD" | docker login --username "$CI_REGISTRY_USER" --password-stdin "$CI_REGISTRY"
        docker tag tofubot "$CI_REGISTRY_IMAGE:$version"
        docker push "$CI_REGISTRY_IMAGE:$version"
      fi

# A job's artifacts expire, so the archives go to the project's packages.
upload:
  stage: release
  image: alpine:3.22
  interruptible: false
  rules:
    - if: $CI_COMMIT_TAG
  script:
    - apk add --no-cache curl
    - cd dist
    - |
      for file in *; do
        curl -sS --fail-with-body --header "JOB-TOKEN: $CI_JOB_TOKEN" --upload-file "$file" \
          "$CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/tofubot/$CI_COMMIT_TAG/$file"
      done

# Only this keyword publishes the component to the CI/CD Catalog. The Releases API does not.
release:
  stage: release
  image: registry.gitlab.com/gitlab-org/cli:latest
  interruptible: false
  needs:
    - {job: upload, artifacts: false}
  rules:
    - if: $CI_COMMIT_TAG
  variables:
    ARCHIVE: $CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/tofubot/$CI_COMMIT_TAG/tofubot_$CI_COMMIT_TAG
  script: [echo "Releasing $CI_COMMIT_TAG"]
  release:
    tag_name: $CI_COMMIT_TAG
    description: CHANGELOG.md
    assets:
      links:
        - {name: Linux amd64, url: "${ARCHIVE}_linux_amd64.tar.gz"}
        - {name: Linux arm64, url: "${ARCHIVE}_linux_arm64.tar.gz"}
        - {name: macOS amd64, url: "${ARCHIVE}_darwin_amd64.tar.gz"}
        - {name: macOS arm64, url: "${ARCHIVE}_darwin_arm64.tar.gz"}
        - {name: SHA256SUMS, url: $CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/tofubot/$CI_COMMIT_TAG/SHA256SUMS}
