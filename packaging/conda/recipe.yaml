# For rattler-build. The package has libucc's name and version, so that it satisfies whatever
# depends on libucc, and the build string tells the two apart: install "ucc=1.9.0=rs_*".

package:
  name: ucc
  version: 1.9.0

source:
  path: ../..

build:
  number: 0
  string: rs_h${{ hash }}_0
  skip: not linux
  script:
    env:
      PROFILE: ${{ env.get("UCC_CARGO_PROFILE", default="release") }}
    content:
      # A compiled Fortran module serves one compiler, so only its source is installed.
      - cmake -S . -B build -G Ninja -DBUILD_TESTING=OFF -DUCC_FORTRAN=OFF -DUCC_CARGO_PROFILE="$PROFILE"
      - cmake --build build
      - cmake --install build --prefix "$PREFIX" --strip
      - UCC_HWLOC_NOTICE= packaging/licenses licenses

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ stdlib("c") }}
    - ${{ compiler("rust") }}
    - cmake >=3.20
    - ninja
    - pkg-config
  host:
    - libhwloc
  # That would pin one release, and an MPI pins another. All of version 2 share one ABI.
  ignore_run_exports:
    by_name: [libhwloc]
  run:
    - libhwloc >=2,<3
    # It is opened at run time, and only for peers on other hosts.
    - ucx >=1.13
  run_exports:
    - ucc >=1.9.0,<2.0a0

tests:
  - script:
      - ucc_info -v
      - ucc_run --mpi true
      - ucc_run -n 2 ucc_perftest -c allreduce -n 3 -w 1

about:
  summary: ucc-rs, a drop-in libucc.so.1 in Rust
  license: BSD-3-Clause
  license_file: licenses/
