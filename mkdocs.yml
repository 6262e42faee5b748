# scripts/site.sh builds this.
site_name: onnxprobe
site_description: Check ONNX models, find the node that is wrong, and mend it
site_dir: build/site
hooks: [scripts/manual/site_pages.py]
plugins: [search]
extra_css: [site.css]

theme:
  name: material
  font: false  # The theme would fetch its fonts from another host.
  features: [navigation.sections, navigation.footer, toc.integrate, content.code.copy, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.escapeall
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Installing: installing.md
  - I exported a model:
      - python.md
      - checking.md
      - auditing.md
      - shapes.md
      - exporters.md
  - I shrank it:
      - precision.md
      - decoding.md
  - I changed the engine:
      - engines.md
      - application.md
  - I ported it by hand:
      - porting.md
      - comparing.md
      - storing.md
      - values.md
  - I want it fixed:
      - locating.md
      - repairing.md
      - ci.md
  - Look it up:
      - reference/README.md
      - tool.md
      - Commands and flags: reference/commands.md
      - reference/findings.md
      - reference/errors.md
      - reference/json.md
      - The C++ API:
          - All names: reference/api/README.md
          - compare.hpp: reference/api/compare.md
          - core.hpp: reference/api/core.md
          - engine.hpp: reference/api/engine.md
          - eval.hpp: reference/api/eval.md
          - formats.hpp: reference/api/formats.md
          - graph.hpp: reference/api/graph.md
          - render.hpp: reference/api/render.md
          - shapes.hpp: reference/api/shapes.md
          - store.hpp: reference/api/store.md
          - testing.hpp: reference/api/testing.md
          - verify.hpp: reference/api/verify.md
          - adapters/catch2.hpp: reference/api/adapters-catch2.md
          - adapters/dlpack.hpp: reference/api/adapters-dlpack.md
          - adapters/doctest.hpp: reference/api/adapters-doctest.md
          - adapters/gtest.hpp: reference/api/adapters-gtest.md
          - adapters/onnxruntime.hpp: reference/api/adapters-onnxruntime.md
          - adapters/opencv_dnn.hpp: reference/api/adapters-opencv_dnn.md
          - adapters/openvino.hpp: reference/api/adapters-openvino.md
      - format.md
      - glossary.md
      - migrating.md
  - The project:
      - figures.md
      - changelog.md
      - architecture.md
      - contributing.md
