# A tag such as v0.1.0 pushes the image and drafts a release. docs/contributing/releases.md lists the settings that it needs.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  IMAGE: ${{ vars.IMAGE }}

jobs:
  settings:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: |
          if [[ $IMAGE != */* ]]; then
            echo "::error::Set the repository variable IMAGE, like HOST/PATH/machine-refresh."
            exit 1
          fi
          if ! grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml; then
            echo "::error::The tag $GITHUB_REF_NAME is not the version in Cargo.toml."
            exit 1
          fi

  test:
    needs: settings
    uses: ./.github/workflows/test.yaml

  build:
    needs: test
    strategy:
      matrix:
        include:
          # The older Ubuntu, so that the programs run with an older C library.
          - {os: linux, arch: amd64, runner: ubuntu-22.04}
          - {os: linux, arch: arm64, runner: ubuntu-22.04-arm}
          - {os: darwin, arch: amd64, runner: macos-15-intel}
          - {os: darwin, arch: arm64, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    env:
      ARCH: ${{ matrix.arch }}
      ARCHIVE: machine-refresh_${{ matrix.os }}_${{ matrix.arch }}.tar.gz
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: |
          rustup default "$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)"
          cargo build --release --locked
          tar -czf "$ARCHIVE" LICENSE -C target/release machine-refresh kubectl-refresh
      - uses: actions/upload-artifact@v4
        with:
          name: programs-${{ matrix.os }}-${{ matrix.arch }}
          path: ${{ env.ARCHIVE }}
      - name: Push this architecture's image
        if: matrix.os == 'linux'
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker build --file Containerfile --tag "$IMAGE:${GITHUB_REF_NAME#v}-$ARCH" .
          docker login --username "$USERNAME" --password-stdin "${IMAGE%%/*}" <<<"$PASSWORD"
          docker push "$IMAGE:${GITHUB_REF_NAME#v}-$ARCH"

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: .tools
          key: tools-${{ runner.arch }}-${{ hashFiles('hack/tools', 'hack/capi/**') }}
      - uses: actions/download-artifact@v5
        with:
          pattern: programs-*
          merge-multiple: true
          path: dist
      - name: Write the install files
        run: |
          home=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
          hack/package "$IMAGE"
          hack/krew-manifest "$home" "$home/releases/download/$GITHUB_REF_NAME" dist/*.tar.gz >dist/refresh.yaml
          cd dist && sha256sum -- * >../SHA256SUMS && mv ../SHA256SUMS .
      - name: Join the architectures' images
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          tagged=$IMAGE:${GITHUB_REF_NAME#v}
          docker login --username "$USERNAME" --password-stdin "${IMAGE%%/*}" <<<"$PASSWORD"
          docker buildx imagetools create --tag "$tagged" "$tagged-amd64" "$tagged-arm64"
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
