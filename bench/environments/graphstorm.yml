# GraphStorm and DGL. The benchmark adds the graphstorm wheel with pip.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.10
  - dgl=2.3.0=py310h039f8d5_0
  - pytorch=2.3.1=cpu_mkl*
  - libblas=*=*mkl
  - torchdata=0.7.1
  - numpy<2
  - pyarrow
  - pandas
  - scikit-learn
  - h5py
  - transformers=4.48.0
  - ogb=1.3.6
  - boto3
  - pydantic
  - psutil
  - setuptools<80
  - pip
