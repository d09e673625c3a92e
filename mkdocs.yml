site_name: truefuse
site_description: Estimation across sensor networks that stays right when some sensors lie
use_directory_urls: false # so that the site also opens from a folder
hooks: [docs/site_hooks.py]
exclude_docs: |
  site_hooks.py
  __pycache__/
not_in_nav: |
  /source/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            filters: ["!^_"]
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - index.md
  - First steps:
      - start/check.md
      - start/experiment.md
      - start/deploy.md
  - Guides:
      - fit.md
      - watch.md
      - notifications.md
      - page.md
      - home-assistant.md
      - deployment.md
      - own-method.md
      - equal-speed.md
      - sweeps.md
      - clusters.md
  - How well it works:
      - trust.md
      - arena.md
      - search.md
      - paper.md
      - benchmarks.md
  - Reference:
      - Logs: [check.md, site.md, notes.md, faults.md, files.md, formulas.md]
      - Experiments: [simulate.md, attacks.md, worlds.md, own-world.md, measures.md, theory.md]
      - Methods: [methods.md, arithmetic.md, messages.md]
      - Devices: [live.md, mqtt.md, alerts.md]
  - Python API:
      - api/logs.md
      - api/simulation.md
      - api/methods.md
  - glossary.md
  - The project:
      - platforms.md
      - development.md
      - changelog.md
