context:
  version: "2027.1.0"

package:
  name: q2-lgtm
  version: ${{ version }}

source:
  path: ..

build:
  noarch: python
  number: 0
  script: python -m pip install . --no-deps --no-build-isolation

requirements:
  host:
    - python >=3.10
    - pip
    - setuptools >=77
    - vl-convert-python >=1.9,<2.0a0
  run:
    - python >=3.10
    - qiime2 >=2024.5
    - q2-types >=2024.5
    - altair >=5.5,<7.0a0
    - bibtexparser >=1.4,<2
    - biom-format >=2.1.16
    - jinja2 >=3.1
    - msgspec >=0.19
    - networkx >=3.1
    - numpy >=1.26
    - pandas >=2.2.1
    - scikit-learn >=1.4
    - scipy >=1.13
    - threadpoolctl >=3.1
    - pytorch >=2.4.1
    - tqdm

tests:
  # Through the framework alone: the command line's package is q2cli or rachis-cli, by release.
  - script:
      - python -c "import qiime2.sdk; print(qiime2.sdk.PluginManager().plugins['lgtm'].version)"
  - package_contents:
      site_packages:
        - q2_lgtm/reports/assets/vega.js

about:
  summary: Topic models and dynamic Bayesian networks for longitudinal microbiome studies
  license: BSD-3-Clause
  license_file: LICENSE
