# Builds the wheel, the conda package and the image of a tag such as v0.1.0, and attaches them to a
# draft release, which a maintainer then publishes.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - name: Check that the tag is the version in CMakeLists.txt
        run: grep -F "project(Squall VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt

      - name: Build the wheel and the conda package
        run: |
          ./dev package
          mkdir release
          cp dist/*.whl release/
          tar --create --file "release/squall-${GITHUB_REF_NAME#v}-conda.tar" --exclude '*.whl' dist

      - name: Try the wheel in a plain virtual environment
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --no-cache-dir release/*.whl
          "$RUNNER_TEMP/venv/bin/squall" --version
          "$RUNNER_TEMP/venv/bin/python" -c 'import squall'
          rm -r "$RUNNER_TEMP/venv"

      - name: Build the image
        run: |
          image=squall:${GITHUB_REF_NAME#v}
          docker build --file Containerfile --tag "$image" .
          docker run --rm "$image" squall --version
          docker save "$image" | gzip >"release/squall-${GITHUB_REF_NAME#v}-image.tar.gz"

      - uses: actions/upload-artifact@v6
        with:
          name: release
          path: release/

  # This is apart so that nothing which the build downloads runs with the right to write.
  draft:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: release

      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
