#!/bin/sh
# Install the programs that the tests use, if that can be done without a password.
# A test that still lacks one is skipped by name, or fails when CI is set.
missing=
for pair in bwrap:bubblewrap chromium:chromium dbus-run-session:dbus git:git curl:curl \
    gnome-keyring-daemon:gnome-keyring rg:ripgrep nsenter:util-linux perl:perl \
    firefox-esr:firefox-esr; do
    command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
[ -n "$missing" ] || exit 0

as_root=
[ "$(id -u)" = 0 ] || as_root="sudo -n"
# shellcheck disable=SC2086
if ! { $as_root apt-get update -qq &&
    $as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends $missing; } >/dev/null; then
    echo "Could not install:$missing. The tests that need them will be skipped." >&2
fi
