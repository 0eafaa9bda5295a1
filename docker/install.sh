#!/bin/bash
# Installs one part of a lock:  install.sh conda LIST PREFIX | pypi REQUIREMENTS [OPTION...] | wheel CHECKSUM
set -euo pipefail
cd /opt/lock
kind=$1 file=$2
shift 2

# Index settings may hold credentials. The legacy builder has no secrets, and writes every build argument into the
# image's history but for the proxy ones. So they arrive in FTP_PROXY, which nothing here has another use for.
if [[ ${FTP_PROXY:-} == tfmatrix:* ]]; then
  while IFS= read -r setting; do
    [[ -z $setting ]] || export "${setting?}"
  done <<<"${FTP_PROXY#tfmatrix:}"
fi
unset FTP_PROXY

mkdir -p /opt/scratch
scratch=$(mktemp -d -p /opt/scratch)
trap 'rm -rf "$scratch"' EXIT
export HOME=$scratch TMPDIR=$scratch MAMBA_ROOT_PREFIX=$scratch/mamba UV_CACHE_DIR=$scratch/uv
export UV_NO_CONFIG=1 UV_PYTHON_DOWNLOADS=never NO_COLOR=1 CC=false
[[ -z ${SSL_CERT_FILE:-} ]] || export MAMBA_SSL_VERIFY=$SSL_CERT_FILE

conda_server() {
  local key value
  while read -r key value; do
    [[ $key != channel_alias: ]] || echo "${CONDA_CHANNEL_ALIAS:-$value}"
  done < <(micromamba config list --all)
}

install_with_uv() {
  if ! command -v uv >/dev/null; then
    micromamba create --yes --prefix "$scratch/tools" --channel conda-forge uv=0.12.21
    PATH=$scratch/tools/bin:$PATH
  fi
  [[ -d /opt/env ]] || uv venv --quiet --python /opt/python/bin/python /opt/env
  uv pip install --python /opt/env/bin/python --no-deps "$@"
  compile_bytecode
}

# The image is read-only when cases run, and without bytecode TensorFlow takes three times as long to import. Most of
# the largest packages is never used, so those are compiled by importing them. Failures are the probe's to report.
compile_bytecode() {
  local largest='/(tensorflow|tensorflow_(core|estimator|probability)|tensorboard|keras|tf_keras|pygments|setuptools|tests)/'
  local imports='import tensorflow as tf; tf.keras.Model; import tensorflow_probability as tfp; tfp.distributions.Normal'
  /opt/env/bin/python -m compileall -qq -x "$largest" /opt/env/lib >/dev/null 2>&1 || true
  env -i HOME="$scratch" TMPDIR="$scratch" /opt/env/bin/python -c "$imports" >/dev/null 2>&1 || true
}

case $kind in
  conda)
    server=$(conda_server)
    {
      echo @EXPLICIT
      while read -r package; do echo "$server/conda-forge/$package"; done <"$file"
    } >"$scratch/packages.txt"
    micromamba create --yes --prefix "$1" --file "$scratch/packages.txt"
    rm -rf "$1/conda-meta" # It records where each package came from, with any token.
    rm -rf "$1/share/terminfo" "$1/share/man" # Half of Python's files, which each later step would walk.
    ;;
  pypi)
    install_with_uv --require-hashes --requirements "$file" "$@"
    ;;
  wheel)
    sha256sum --check "$file"
    read -r _ wheel <"$file"
    install_with_uv "./$wheel"
    ;;
esac
