# On a tag such as v1.2.3: builds the image for amd64 and arm64, the chart and the wheel, and attaches them to a
# release, with signed checksums. If the repository variable REGISTRY is set (HOST/PATH), it also pushes and signs the
# image and the chart there, and the chart names that image.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash # named, so that a failure inside a pipe fails the step

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  release:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    permissions:
      contents: write
      packages: write
      id-token: write # cosign signs as this workflow, so there is no key to keep
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: sigstore/cosign-installer@v3

      - name: Check that the tag is the chart's version
        run: |
          VERSION=${GITHUB_REF_NAME#v}
          grep -Fx "appVersion: $VERSION" charts/boundedrun/Chart.yaml
          echo "VERSION=$VERSION" >>"$GITHUB_ENV"
          echo "REPOSITORY=${REGISTRY:+$REGISTRY/}boundedrun" >>"$GITHUB_ENV"

      - name: Check that the image starts on each platform
        run: |
          for platform in linux/amd64 linux/arm64; do
            docker buildx build --platform "$platform" --load --tag candidate .
            docker run --rm --read-only --platform "$platform" candidate \
              python -c 'import boundedrun.controller.__main__, boundedrun.gateway.__main__, boundedrun.history.__main__'
          done

      - name: Build the wheel and the chart
        run: |
          pipx run build --outdir dist
          runbook=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/docs/tasks/runbook.md
          sed -i -e "s|^  repository: .*|  repository: $REPOSITORY|" -e "s|runbookURL: .*|runbookURL: $runbook|" \
            charts/boundedrun/values.yaml
          helm package charts/boundedrun --destination dist
          cp crds/*.yaml dist/

      - name: Log in to the registry
        if: vars.REGISTRY != ''
        env:
          USERNAME: ${{ vars.REGISTRY_USERNAME || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          docker login --username "$USERNAME" --password-stdin "${REGISTRY%%/*}" <<<"$PASSWORD"
          helm registry login --username "$USERNAME" --password-stdin "${REGISTRY%%/*}" <<<"$PASSWORD"

      - name: Build the image, with an SBOM for each platform
        run: |
          docker buildx build --platform linux/amd64,linux/arm64 --sbom=true --tag "$REPOSITORY:$VERSION" \
            --label "org.opencontainers.image.version=$VERSION" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --output "type=oci,dest=dist/boundedrun-image-$VERSION.oci.tar" \
            ${REGISTRY:+--output type=registry} --metadata-file "$RUNNER_TEMP/image.json" .

      - name: Push the chart, and sign what was pushed
        if: vars.REGISTRY != ''
        run: |
          cosign sign --yes "$REPOSITORY@$(jq -r '."containerimage.digest"' "$RUNNER_TEMP/image.json")"
          helm push "dist/boundedrun-$VERSION.tgz" "oci://$REGISTRY/charts" 2>&1 | tee "$RUNNER_TEMP/chart.txt"
          cosign sign --yes "$REGISTRY/charts/boundedrun@$(awk '/^Digest:/ {print $2}' "$RUNNER_TEMP/chart.txt")"

      - name: Sign the checksums
        working-directory: dist
        run: |
          sha256sum -- * >"$RUNNER_TEMP/SHA256SUMS"
          mv "$RUNNER_TEMP/SHA256SUMS" .
          cosign sign-blob --yes --bundle SHA256SUMS.bundle SHA256SUMS

      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --generate-notes --verify-tag dist/*
