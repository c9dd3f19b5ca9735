# Run from a clone: conda env create -n q2-lgtm-2025.10 -f environment-files/q2-lgtm-qiime2-amplicon-2025.10.yml
channels:
  - https://packages.qiime2.org/qiime2/2025.10/amplicon/released
  - conda-forge
  - bioconda
dependencies:
  - qiime2-amplicon
  - pytorch-cpu>=2.4.1
  - pip
  - pip:
      - ..
