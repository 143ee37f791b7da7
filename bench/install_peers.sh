#!/usr/bin/env bash
# Install the harnesses that compare.py and targets.py measure:  install_peers.sh FOLDER
# Each Python peer gets its own venv, so that none pays for importing another's extras.
set -euo pipefail

mkdir -p "${1:?usage: install_peers.sh FOLDER}"
dest=$(cd "$1" && pwd)

venv() {
    local dir=$dest/$1
    shift
    "${PYTHON:-python3}" -m venv "$dir"
    "$dir/bin/pip" install --quiet "$@"
}

sdk=(openai==3.77.0 pydantic==2.14.4)
venv httpx httpx==0.29.0
venv pydantic-ai "${sdk[@]}" 'pydantic-ai-slim[openai]==2.85.0'
venv openai-agents "${sdk[@]}" openai-agents==0.30.0
venv langgraph "${sdk[@]}" langchain==1.7.1 langchain-core==1.9.8 langchain-openai==1.8.11 \
    langgraph==1.3.6 langgraph-checkpoint==4.4.2 langgraph-checkpoint-sqlite==3.2.0
venv smolagents "${sdk[@]}" 'smolagents[openai]==1.26.0'

if ! command -v npm >/dev/null; then
    echo "no npm: Codex, pi and opencode are left out" >&2
    exit 0
fi
packages=(opencode-ai@1.19.5 @earendil-works/pi-coding-agent@1.11.0)
# pi needs Node.js 22.19 or newer; compare.py puts FOLDER/node/bin first on its PATH.
if ! node -e 'const [a, b] = process.versions.node.split("."); process.exit(a * 100 + +b < 2219 ? 1 : 0)'; then
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --root-prefix "$dest/mamba" --prefix "$dest/node" \
            --channel conda-forge nodejs=22.22.3
        PATH=$dest/node/bin:$PATH
    else
        echo "Node.js is older than 22.19: pi is left out" >&2
        unset 'packages[1]'
    fi
fi
quietly=(--no-audit --no-fund --no-update-notifier --save-exact)
npm install --prefix "$dest/npm" "${quietly[@]}" "${packages[@]}"
npm install --prefix "$dest/codex" "${quietly[@]}" @openai/codex@0.177.4
