# What only the wheel's build needs. tools/wheel installs these alone, without what they depend on.
channels:
  - conda-forge
  - nodefaults
alone:
  # The CUDA of the oldest PyTorch that the wheel serves, so that no newer driver is needed
  - cuda-nvcc-impl=12.8.93=h85509e4_3
  - cuda-nvcc-tools=12.8.93=he02047a_3
  - cuda-nvcc-dev_linux-64=12.8.93=he91c749_3
  - cuda-nvvm-impl=12.8.93=he02047a_3
  - cuda-nvvm-dev_linux-64=12.8.93=ha770c72_3
  - cuda-nvvm-tools=12.8.93=he02047a_3
  - cuda-crt-tools=12.8.93=ha770c72_3
  - cuda-crt-dev_linux-64=12.8.93=ha770c72_3
  - cuda-cudart-dev_linux-64=12.8.90=h3f2d84a_1
  - cuda-cudart-static_linux-64=12.8.90=h3f2d84a_1
  - cuda-cccl_linux-64=12.8.90=ha770c72_1
  - nccl=2.27.3.1=h03a54cd_0
  # A stand-in for the driver, with which a test loads the backend
  - cuda-driver-dev_linux-64=12.8.90=h3f2d84a_1
  # The oldest libstdc++ and Python that it runs on
  - libstdcxx-ng=7.5.0=h6de172a_20
  - python=3.10.22=h267e890_0_cpython
  - yaml-cpp-static=0.8.0=h59595ed_0
