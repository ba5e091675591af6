# Every target does all the set-up that it needs. To choose the interpreter: make setup PYTHON=/path/to/python3.10
export RASA_TELEMETRY_ENABLED ?= false

.PHONY: setup demo talk test lint pin

setup: .venv/.installed
	.venv/bin/rasa-audio download example_bot/config.yml

# make demo AUDIO=my.m4a sends your own recording. The shell reads the variable, so any file name will do.
demo: setup
	.venv/bin/python example_bot/demo.py $${AUDIO:+--audio "$$AUDIO"}

talk: setup
	.venv/bin/python example_bot/demo.py --talk

test: setup
	.venv/bin/python -m pytest --numprocesses 2 --dist loadgroup

lint: .venv/.installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# After a change to the dependencies in pyproject.toml. Pins that still fit are kept. Needs uv.
pin:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.10 --no-annotate --quiet \
		--custom-compile-command "make pin" --output-file requirements.txt

.venv/.installed: requirements.txt pyproject.toml
	sh scripts/make_venv.sh
	touch $@
