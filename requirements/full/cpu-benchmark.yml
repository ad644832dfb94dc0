# The peers of benchmarks/cpu. PyPI's PyTorch brings gigabytes of CUDA, so these are conda packages.
channels: [conda-forge]
dependencies:
  - python=3.13
  - pytorch=2.14.1=cpu_mkl*
  - libopenblas=0.3.34=openmp*
  - numpy
