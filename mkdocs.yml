site_name: piecefit
site_description: Regression models a person can read
site_dir: build/site
strict: true
theme:
  name: readthedocs
  # Otherwise every page loads a script from another site.
  highlightjs: false
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Start: index.md
  - Guide:
      - choosing.md
      - tables.md
      - curves.md
      - model.md
      - explain.md
      - reports.md
      - intervals.md
      - exports.md
      - compare.md
      - scale.md
      - migrating.md
  - Reference:
      - command-line.md
      - api.md
      - data.md
      - format.md
      - limits.md
  - Methods:
      - default-learner.md
      - emprr.md
      - emprr-thesis.md
      - seco.md
      - trees.md
      - other-methods.md
  - Evidence:
      - benchmarks.md
      - studies.md
  - contributing.md
