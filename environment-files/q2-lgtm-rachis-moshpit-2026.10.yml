# Run from a clone: conda env create -n q2-lgtm-moshpit-2026.10 -f environment-files/q2-lgtm-rachis-moshpit-2026.10.yml
# Linux only. This distribution ships PyTorch.
channels:
  - https://packages.qiime2.org/qiime2/2026.10/moshpit/released
  - conda-forge
  - bioconda
dependencies:
  - rachis-moshpit
  - pip
  - pip:
      - ..
