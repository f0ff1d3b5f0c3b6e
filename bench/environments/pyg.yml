# PyTorch Geometric with its compiled sampler.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch_geometric=2.7.0
  - pyg-lib=0.4.0=cpu*
  - pytorch=2.7.1=cpu_mkl*
  - pyarrow
  - pyyaml
