package:
  name: squall
  version: ${{ env.get("SQUALL_VERSION") }}

build:
  script:
    env:
      ROOT: ${{ env.get("SQUALL_ROOT") }}
    content:
      - cp "$ROOT/LICENSE" .
      - $ROOT/.env/bin/cmake --install "$ROOT/build" --prefix "$PREFIX" --strip
      - $ROOT/.env/bin/patchelf --set-rpath '$ORIGIN/../lib' "$PREFIX/bin/squall" "$PREFIX/lib/libsquall.so"

requirements:
  # At the versions of environment.yml. Each adds the range that the package can run with.
  host:
    - fmt
    - hdf5
    - libarrow
    - libcrc32c
    - libcurl
    - libhwy
    - libiconv
    - liblzma-devel
    - libparquet
    - libtorch
    - liburing
    - libutf8proc
    - libzip
    - metis
    - mimalloc
    - openssl
    - python
    - yaml-cpp
  run:
    - __glibc >=2.28
    - _openmp_mutex >=4.5
    - libgcc >=14
    - libstdcxx >=14
    - numpy
    - pyarrow
    - pytorch
    - typing_extensions

about:
  summary: Trains graph neural networks on graphs too large for one machine
  license: Apache-2.0
  license_file: LICENSE
