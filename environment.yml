# micromamba create -f environment.yml (or conda env create), from the repository's root.
name: greencast
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - make
  - pip:
      - --constraint constraints.txt
      - --editable .[test]
