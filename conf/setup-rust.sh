#!/usr/bin/env bash
# Installs the Rust that `make test` uses: the compiler and its source, Cargo, clippy, rustfmt and
# the companions' crates. It ends as .venv/bin/cargo, which litcuda prefers to any other.
set -euo pipefail
cd "$(dirname "$0")/.."

home=$PWD/.venv/rust
if [ "$(id -u)" = 0 ]; then as_root=(env); else as_root=(sudo -n env); fi
installed() { [ "$(dpkg-query -Wf '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }
install() {
  local package missing=()
  for package in "$@"; do installed "$package" || missing+=("$package"); done
  [ ${#missing[@]} -gt 0 ] || return 0
  if ! command -v apt-get >/dev/null || ! "${as_root[@]}" true 2>/dev/null; then
    echo "Run \`sudo apt-get install ${missing[*]}\`, and then run make again." >&2
    exit 1
  fi
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

mkdir -p "$home" .venv/bin
is_release() { grep -qsx "VERSION_CODENAME=$1" /etc/os-release; }
# The plain `rustc` of both releases is too old. RUST_FROM=conda-forge passes Debian's over.
if is_release bookworm && [ "${RUST_FROM:-}" != conda-forge ]; then
  install rustc-web cargo-web rust-web-src rust-web-clippy rustfmt-web
  toolchain=/usr
elif conda=$(command -v micromamba || command -v mamba || command -v conda); then
  toolchain=$home/toolchain
  # Without its dependencies, which are a second C compiler.
  [ -x "$toolchain/bin/cargo" ] ||
    "$conda" create --quiet --yes --prefix "$toolchain" --override-channels -c conda-forge \
      --no-deps rust=1.96 rust-src=1.96 "rust-std-$(uname -m)-unknown-linux-gnu=1.96"
elif is_release noble; then
  install rustc-1.85 cargo-1.85 rust-1.85-src rust-1.85-clippy rustfmt-1.85
  toolchain=/usr/lib/rust-1.85
else
  echo "Here Rust comes from conda-forge: put micromamba, mamba or conda on PATH." >&2
  exit 1
fi
if [ ! -d "$("$toolchain/bin/rustc" --print=sysroot)/lib/rustlib/src/rust/library" ]; then
  echo "The Rust in $toolchain cannot find its own source." >&2
  exit 1
fi

# Debian and Ubuntu unpack their crates here, and Cargo can take the folder for its registry.
install librust-rayon-dev
cat >"$home/config.toml" <<'END'
[source.crates-io]
replace-with = "packaged"

[source.packaged]
directory = "/usr/share/cargo/registry"
END

# Only Rust's programs go first on PATH, ahead of any that rustup has put there.
mkdir -p "$home/bin"
for program in cargo cargo-clippy cargo-fmt clippy-driver rustc rustdoc rustfmt; do
  ln -sf "$toolchain/bin/$program" "$home/bin/$program"
done
for program in cargo rustc rustfmt; do
  printf '#!/usr/bin/env bash\nCARGO_HOME=%q PATH=%q:$PATH exec %q "$@"\n' \
    "$home" "$home/bin" "$toolchain/bin/$program" >".venv/bin/$program"
  chmod +x ".venv/bin/$program"
done
.venv/bin/cargo clippy --version
