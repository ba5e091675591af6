#!/usr/bin/env bash
# Installs the last commit as users do, outside the checkout, and classifies a recording with a `rasa init` bot.
# Requires git, uv, espeak-ng and 15 GB in TMPDIR. Arguments select the cases to run; the default is ALL_CASES.
set -euo pipefail

ALL_CASES=(uv-wheel uv-git pip-wheel pip-git beside-transformers)
repository_root=$(cd "$(dirname "$0")/.." && pwd)
python=$(sh "$repository_root/scripts/find_python.sh")
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"
unset PYTHONPATH VIRTUAL_ENV
export RASA_TELEMETRY_ENABLED=false HF_HUB_CACHE="$work_directory/hub" RASA_AUDIO_CACHE_DIR="$work_directory/cache"

# Prints a command's output only if it fails.
run_quietly() {
    "$@" >"$work_directory/log" 2>&1 </dev/null || { tail -n 40 "$work_directory/log"; echo "FAILED: $*"; exit 1; } >&2
}

install_package() {
    rm -rf env
    run_quietly "$python" -m venv env
    case $1 in
        uv-wheel) run_quietly uv pip install --python env dist/*.whl ;;
        uv-git) run_quietly uv pip install --python env "git+file://$work_directory/source" ;;
        pip-wheel) run_quietly env/bin/pip install --no-compile dist/*.whl ;;
        pip-git) run_quietly env/bin/pip install --no-compile "git+file://$work_directory/source" ;;
        beside-transformers) run_quietly uv pip install --python env dist/*.whl "rasa[transformers]" ;;
        *) echo "Unknown case $1. Choose from: ${ALL_CASES[*]}" >&2; exit 2 ;;
    esac
    run_quietly uv pip check --python env
}

# `rasa init` trains, so it runs once. Its copies reuse the trained policies, and retrain only the plugin.
train_bot() {
    if [ ! -d template ]; then
        mkdir template
        (cd template && run_quietly ../env/bin/rasa init --no-prompt && rm -r models)
    fi
    rm -rf bot
    cp -R template bot
    awk '/^pipeline:/ { print "pipeline:\n  - name: rasa_audio_intent.AudioIntentClassifier"; next } 1' \
        template/config.yml >bot/config.yml
    (cd bot && run_quietly ../env/bin/rasa train)
}

classify_recording() {
    run_quietly env/bin/rasa-audio classify "$1" recording.wav
    grep -q "intent  *mood_great " log || { cat log; echo "FAILED: the intent is not mood_great"; exit 1; } >&2
}

# Empty cache directories simulate another machine.
serve_with_empty_caches() (
    export HF_HUB_CACHE="$work_directory/other-hub" RASA_AUDIO_CACHE_DIR="$work_directory/other-cache"
    run_quietly env/bin/rasa-audio download "$1"
    HF_HUB_OFFLINE=1 classify_recording "$1"
)

run_quietly git clone "$repository_root" source
run_quietly uv build --wheel --python "$python" --out-dir dist source
run_quietly espeak-ng -s 150 -w recording.wav "I am feeling really great today"

[ $# -gt 0 ] || set -- "${ALL_CASES[@]}"
for case_name; do
    install_package "$case_name"
    # transformers 4.36 must export the pretrained models, then serve a model that was trained with another version.
    if [ "$case_name" = beside-transformers ] && [ -d bot ]; then
        serve_with_empty_caches bot/models
        echo "ok: a model from another environment, offline after rasa-audio download"
    elif [ "$case_name" = beside-transformers ]; then
        echo "skipped: a model from another environment, as no case ran before this one"
    fi
    train_bot
    classify_recording bot/models
    echo "ok: $case_name"
done
