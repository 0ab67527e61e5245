# Copy to .github/workflows/, and set the repository variable KUBEWRIGHT_GIT to the URL of kubewright's repository
# and KUBEWRIGHT_REV to the commit that you have chosen.
name: kubewright
on: [pull_request]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        id: cache
        with:
          path: ~/.cargo/bin/kubewright
          key: kubewright-${{ vars.KUBEWRIGHT_REV }}
      - if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$URL" --rev "$REV" kubewright
        env:
          URL: ${{ vars.KUBEWRIGHT_GIT }}
          REV: ${{ vars.KUBEWRIGHT_REV }}
      - name: Check the configs as they are
        run: kubewright check --output github .
      - name: Show what the next release would break
        run: kubewright check --kubernetes-version 1.35 .
        continue-on-error: true
