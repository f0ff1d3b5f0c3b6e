# For ./dev build --cuda, these replace environment.yml's libtorch, Python, tests and linters.
dependencies:
  - libtorch=2.10.0=cuda130_mkl_hb2e6204_303
  - cuda-version=13.0=hc7b4dd1_3
  - cuda-nvcc-impl=13.0.88=h85509e4_0
  - cuda-cudart-dev=13.0.96=hecca717_0
  - nccl=2.29.3.1=h8340e53_0
  - python=3.13.16=hf47f18c_102_cp313
  - nanobind=2.12.0=pyhd8ed1ab_0
