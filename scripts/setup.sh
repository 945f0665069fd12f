# Sourced by scripts/start and scripts/test. Each function does nothing where its work is done.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$checkout/.venv

fail() {
    echo "error: $1" >&2
    exit 5
}

# apt_install PACKAGE...
apt_install() {
    local missing=() package sudo=()
    if ! command -v apt-get >/dev/null; then
        echo "note: no apt here; \`patchkit doctor\` names what to install" >&2
        return
    fi
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "installing system packages: ${missing[*]}" >&2
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    # An unrelated repository that cannot be reached must not stop the set-up.
    "${sudo[@]}" apt-get update -qq >&2 || true
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" \
        >/dev/null || fail "could not install ${missing[*]}. Install them as root, then run this again."
}

install_toolchain_packages() {
    apt_install git mmdebstrap bubblewrap debian-archive-keyring uidmap
}

find_python() {
    local python
    for python in python3 python3.14 python3.13 python3.12 python3.11; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    return 1
}

# make_venv [EXTRAS]
make_venv() {
    local python stamp=$venv/installed${1:-}
    cmp -s "$checkout/pyproject.toml" "$stamp" && return
    python=$(find_python) || { apt_install python3 && python=$(find_python); } || fail "Python 3.11 or newer is needed."
    echo "setting up $venv" >&2
    "$python" -c 'import ensurepip' 2>/dev/null || apt_install "$python-venv"
    "$python" -m venv "$venv"
    "$venv/bin/pip" install -qq --editable "$checkout${1:-}" >&2
    "$venv/bin/python" -m compileall -q "$checkout/patchkit" >&2  # pip leaves this out of an editable install
    cp "$checkout/pyproject.toml" "$stamp"
}
