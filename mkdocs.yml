site_name: ocerl
strict: true
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
hooks: [.ci/manual.py]
validation:
  omitted_files: warn
  anchors: warn
exclude_docs: proofs/__*
not_in_nav: tables/*.md
markdown_extensions:
  - tables
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_bases: false
            filters: ["!^_"]
nav:
  - index.md
  - reference.md
