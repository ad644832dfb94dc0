# What the other scripts share: installing what is missing on Debian 12, and building. It is sourced.
# Progress goes to standard error, and nothing here changes the current folder.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv
jobs=${NAUTILUS_JOBS:-$(nproc)}

build_packages=(clang-22 lld-22 llvm-22-dev libmlir-22-dev mlir-22-tools cmake ninja-build ccache libgtest-dev libz3-dev
                libdlpack-dev libsqlite3-dev libxgboost-dev libzstd-dev python3 python3-dev python3-venv zlib1g-dev)
lint_packages=(clang-format-22 clang-tidy-22 libclang-22-dev git)
test_packages=(llvm-22-tools g++)

say() { echo "== $*" >&2; }

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian, so install the equivalents of these yourself: $*"
    return
  fi
  local package missing=() as_root=()
  for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "Installing ${missing[*]}"
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  # One unreachable repository is no reason to stop.
  "${as_root[@]}" apt-get update -qq >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}" >&2
}

venv_pip() {
  [ -x "$venv/bin/pip" ] || python3 -m venv "$venv" >&2
  "$venv/bin/python" -m pip --disable-pip-version-check -q "$@" >&2
}

# Takes requirements files, and does nothing if they are as they were.
install_requirements() {
  local stamp file flags=()
  stamp=$venv/installed-$(cat "$@" | sha256sum | cut -c1-16)
  [ ! -e "$stamp" ] || return 0
  say "Installing Python packages into .venv"
  for file; do flags+=(-r "$file"); done
  venv_pip install "${flags[@]}"
  touch "$stamp"
}

# Without CUDA, NVIDIA's wheel supplies ptxas. The compiler looks for it beside itself, in the folder given.
install_ptxas() {
  if command -v ptxas >/dev/null || [ -x /usr/local/cuda/bin/ptxas ] || [ -x "$1/ptxas" ]; then
    return
  fi
  say "Installing ptxas"
  venv_pip install --no-deps "$(grep -h '^nvidia-cuda-nvcc==' "$root"/requirements/*.txt | head -n 1)" &&
    mkdir -p "$1" && ln -sf "$venv"/lib/python*/site-packages/nvidia/cu13/bin/ptxas "$1/ptxas"
}

# build PRESET FOLDER [TARGETS...]
build() {
  local preset=$1 folder=$root/$2
  shift 2
  if [ ! -e "$folder/build.ninja" ]; then
    say "Configuring $folder"
    cmake -S "$root" --preset "$preset" --log-level=WARNING >&2
  fi
  ninja -C "$folder" -j "$jobs" "$@" | sed -u '/^ninja: \(Entering\|no work\)/d; /Re-checking globbed/d' >&2
}
