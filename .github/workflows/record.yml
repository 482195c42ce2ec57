name: Record on a GPU

# Started by hand only, on a branch of this repository: a fork's code never reaches the runner.
on:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: gpu

jobs:
  record:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: make record
      # Unpack this over docs/records and commit it.
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: records
          path: docs/records
