#!/bin/sh
# Prints the path of a Python 3.10, the newest that Rasa 3.6 runs on, or prints installation instructions.

print_and_exit_if_supported() {
    "$1" -c 'import sys; assert sys.version_info[:2] == (3, 10); print(sys.executable)' 2>/dev/null && exit
}

if [ -n "${PYTHON:-}" ]; then
    print_and_exit_if_supported "$PYTHON"
    echo "PYTHON is set to $PYTHON, which is not Python 3.10. Unset it, or give the path of a Python 3.10." >&2
    exit 1
fi
for python in python3.10 python3 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.10*/bin/python; do
    print_and_exit_if_supported "$python"
done
print_and_exit_if_supported "$(uv python find --system 3.10 2>/dev/null)"

cat >&2 <<'END'
Rasa 3.6 needs Python 3.10, and none was found. Get it in one of these ways, then run the same command again:
  uv python install 3.10         (uv itself: pipx install uv, or brew install uv)
  pyenv install 3.10
  brew install python@3.10
If you have one elsewhere, add PYTHON=/path/to/python3.10 to the make command.
END
exit 1
