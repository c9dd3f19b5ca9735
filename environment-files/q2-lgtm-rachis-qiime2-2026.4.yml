# Run from a clone: conda env create -n q2-lgtm-2026.4 -f environment-files/q2-lgtm-rachis-qiime2-2026.4.yml
channels:
  - https://packages.qiime2.org/qiime2/2026.4/qiime2/released
  - conda-forge
  - bioconda
dependencies:
  - rachis-qiime2
  - pytorch-cpu>=2.4.1
  - pip
  - pip:
      - ..
