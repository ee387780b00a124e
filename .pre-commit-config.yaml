# The hooks use the pinned tools of `python run.py test` and package-lock.json, as CI does.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: lint-imports
        name: import-linter
        entry: .venv/bin/lint-imports
        language: system
        files: \.py$|^pyproject\.toml$
        pass_filenames: false
      - id: eslint
        name: eslint
        entry: sh -c 'npm ci --no-audit --no-fund && npx eslint .'
        language: system
        files: \.js$|^package(-lock)?\.json$
        pass_filenames: false
      - id: lock
        name: constraints.txt follows pyproject.toml
        entry: python3 run.py lock
        language: system
        files: ^pyproject\.toml$
        pass_filenames: false
