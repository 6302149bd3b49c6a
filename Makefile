PYTHON ?= python3
# Any torch from 2.11 works. The pin keeps test results the same from one day to the next.
TORCH ?= torch==2.13.0
WORKERS ?= 2
BIN := .venv/bin

.PHONY: demo test lint test-ros test-drivers test-cpp

demo: .venv/.sim
	$(BIN)/slotpush demo --split everyday --look randomized

test: .venv/.dev
	nice -n 4 $(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-ros:
	ros/test.sh $(ROS_FLAGS)

test-cpp:
	examples/cpp/test.sh

# LeRobot brings its own torch, of several GB, so it gets a venv of its own.
test-drivers: .venv-drivers/.installed
	.venv-drivers/bin/pytest tests/robot/arms/test_lerobot.py tests/robot/cameras/test_realsense.py

.venv-drivers/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-drivers
	.venv-drivers/bin/pip install -e '.[lerobot,realsense,sim]' pytest hypothesis
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --upgrade pip

.venv/.sim: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e '.[sim]'
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install '$(TORCH)'
	$(BIN)/pip install -e '.[dev]'
	touch $@ .venv/.sim
